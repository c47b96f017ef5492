# promtool test rules. rules.yaml is the chart's PrometheusRule, rendered for the job ops/gleaner.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: only a standby is left
    interval: 1m
    input_series:
      - {series: 'gleaner_leader{job="ops/gleaner"}', values: 0x20}
    alert_rule_test:
      - alertname: GleanerNoLeader
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: ops/gleaner, severity: warning}
            exp_annotations:
              summary: No gleaner replica is the leader, or none is being scraped. Without a leader, nothing is cleaned up.
              runbook_url: docs/operations/runbook.md#gleanernoleader

  - name: only another release is there
    interval: 1m
    input_series:
      - {series: 'gleaner_leader{job="other/gleaner"}', values: 1x20}
    alert_rule_test:
      - alertname: GleanerNoLeader
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: ops/gleaner, severity: warning}
            exp_annotations:
              summary: No gleaner replica is the leader, or none is being scraped. Without a leader, nothing is cleaned up.
              runbook_url: docs/operations/runbook.md#gleanernoleader

  - name: a failover
    interval: 1m
    input_series:
      - {series: 'gleaner_leader{job="ops/gleaner", instance="a"}', values: 1x5 stale}
      - {series: 'gleaner_leader{job="ops/gleaner", instance="b"}', values: 0x7 1x20}
    alert_rule_test:
      - alertname: GleanerNoLeader
        eval_time: 15m
        exp_alerts: []

  - name: one object is refused at each backoff
    interval: 1m
    input_series:
      - {series: 'gleaner_deletion_errors_total{job="ops/gleaner", kind="job", code="403"}', values: 1x4 2x4 3x4 4x4 5x4 6x4 7x4}
    alert_rule_test:
      - alertname: GleanerDeletesFailing
        eval_time: 28m
        exp_alerts:
          - exp_labels: {job: ops/gleaner, severity: warning, kind: job}
            exp_annotations:
              summary: gleaner keeps failing to delete objects of kind job.
              runbook_url: docs/operations/runbook.md#gleanerdeletesfailing

  - name: Pods cannot be listed
    interval: 1m
    input_series:
      - {series: 'gleaner_confirmation_errors_total{job="ops/gleaner", kind="service", code="403"}', values: 0+5x40}
    alert_rule_test:
      - alertname: GleanerDeletesFailing
        eval_time: 28m
        exp_alerts:
          - exp_labels: {job: ops/gleaner, severity: warning, kind: service}
            exp_annotations:
              summary: gleaner keeps failing to delete objects of kind service.
              runbook_url: docs/operations/runbook.md#gleanerdeletesfailing

  - name: conflicts, and one blip
    interval: 1m
    input_series:
      - {series: 'gleaner_deletion_errors_total{job="ops/gleaner", kind="job", code="409"}', values: 0+5x40}
      - {series: 'gleaner_deletion_errors_total{job="ops/gleaner", kind="job", code="500"}', values: 1x19 9x20}
    alert_rule_test:
      - alertname: GleanerDeletesFailing
        eval_time: 28m
        exp_alerts: []

  - name: a backlog that lasts
    interval: 1m
    input_series:
      - {series: 'gleaner_objects{job="ops/gleaner", action="delete"}', values: 5x130}
      - {series: 'gleaner_dry_run{job="ops/gleaner"}', values: 0x130}
    alert_rule_test:
      - alertname: GleanerDeletionsOverdue
        eval_time: 125m
        exp_alerts:
          - exp_labels: {job: ops/gleaner, severity: warning}
            exp_annotations:
              summary: gleaner's backlog of objects that are due for deletion has not been empty for two hours.
              runbook_url: docs/operations/runbook.md#gleanerdeletionsoverdue

  - name: a dry run
    interval: 1m
    input_series:
      - {series: 'gleaner_objects{job="ops/gleaner", action="delete"}', values: 5x130}
      - {series: 'gleaner_dry_run{job="ops/gleaner"}', values: 1x130}
    alert_rule_test:
      - alertname: GleanerDeletionsOverdue
        eval_time: 125m
        exp_alerts: []

  - name: a backlog that drains
    interval: 1m
    input_series:
      - {series: 'gleaner_objects{job="ops/gleaner", action="delete"}', values: 100000-1000x100 0x30}
      - {series: 'gleaner_dry_run{job="ops/gleaner"}', values: 0x130}
    alert_rule_test:
      - alertname: GleanerDeletionsOverdue
        eval_time: 125m
        exp_alerts: []

  - name: the budget is spent
    interval: 1m
    input_series:
      - {series: 'gleaner_objects{job="ops/gleaner", action="delete"}', values: 5x30}
      - {series: 'gleaner_budget_spent{job="ops/gleaner"}', values: 100x30}
      - {series: 'gleaner_budget_limit{job="ops/gleaner"}', values: 100x30}
    alert_rule_test:
      - alertname: GleanerBudgetSpent
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: ops/gleaner, severity: warning}
            exp_annotations:
              summary: gleaner has used up its hourly delete budget, and more objects are due for deletion.
              runbook_url: docs/operations/runbook.md#gleanerbudgetspent

  - name: the budget is spent, and nothing is due
    interval: 1m
    input_series:
      - {series: 'gleaner_objects{job="ops/gleaner", action="delete"}', values: 0x30}
      - {series: 'gleaner_budget_spent{job="ops/gleaner"}', values: 100x30}
      - {series: 'gleaner_budget_limit{job="ops/gleaner"}', values: 100x30}
    alert_rule_test:
      - alertname: GleanerBudgetSpent
        eval_time: 20m
        exp_alerts: []

  - name: budget is left
    interval: 1m
    input_series:
      - {series: 'gleaner_objects{job="ops/gleaner", action="delete"}', values: 5x30}
      - {series: 'gleaner_budget_spent{job="ops/gleaner"}', values: 99x30}
      - {series: 'gleaner_budget_limit{job="ops/gleaner"}', values: 100x30}
    alert_rule_test:
      - alertname: GleanerBudgetSpent
        eval_time: 20m
        exp_alerts: []

  - name: a full disk
    interval: 1m
    input_series:
      - {series: 'gleaner_store_failing{job="ops/gleaner"}', values: 1x20}
    alert_rule_test:
      - alertname: GleanerStoreFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: ops/gleaner, severity: warning}
            exp_annotations:
              summary: gleaner cannot write to its store file, so it has stopped deleting.
              runbook_url: docs/operations/runbook.md#gleanerstorefailing

  - name: one failed write
    interval: 1m
    input_series:
      - {series: 'gleaner_store_failing{job="ops/gleaner"}', values: 0x9 1 0x10}
    alert_rule_test:
      - alertname: GleanerStoreFailing
        eval_time: 10m
        exp_alerts: []

  - name: a watch is down
    interval: 1m
    input_series:
      - {series: 'gleaner_watch_up{job="ops/gleaner", kind="job"}', values: 0x30}
    alert_rule_test:
      - alertname: GleanerWatchBroken
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: ops/gleaner, severity: warning, kind: job}
            exp_annotations:
              summary: gleaner's watch of kind job is failing, so the deletions that depend on that kind are postponed.
              runbook_url: docs/operations/runbook.md#gleanerwatchbroken

  - name: a watch keeps stalling
    interval: 1m
    input_series:
      - {series: 'gleaner_watch_up{job="ops/gleaner", kind="job"}', values: 1x30}
      - {series: 'gleaner_watch_errors_total{job="ops/gleaner", kind="job"}', values: 0+1x30}
    alert_rule_test:
      - alertname: GleanerWatchBroken
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: ops/gleaner, severity: warning, kind: job}
            exp_annotations:
              summary: gleaner's watch of kind job is failing, so the deletions that depend on that kind are postponed.
              runbook_url: docs/operations/runbook.md#gleanerwatchbroken

  - name: an API server restart
    interval: 1m
    input_series:
      - {series: 'gleaner_watch_up{job="ops/gleaner", kind="job"}', values: 1x16 0 0 1x10}
      - {series: 'gleaner_watch_errors_total{job="ops/gleaner", kind="job"}', values: 0x16 4 8x10}
    alert_rule_test:
      - alertname: GleanerWatchBroken
        eval_time: 20m
        exp_alerts: []

  - name: a leak outruns gleaner
    interval: 1m
    input_series:
      - {series: 'gleaner_objects{job="ops/gleaner", namespace="ml", action="wait", reason="job-gone"}', values: 0+5x180}
    alert_rule_test:
      - alertname: GleanerOrphansGrowing
        eval_time: 170m
        exp_alerts:
          - exp_labels: {job: ops/gleaner, severity: warning, namespace: ml}
            exp_annotations:
              summary: The number of orphaned objects in namespace ml has grown by over 100 per hour for two hours.
              runbook_url: docs/operations/runbook.md#gleanerorphansgrowing

  - name: a leak that gleaner keeps up with
    interval: 1m
    input_series:
      - {series: 'gleaner_objects{job="ops/gleaner", namespace="ml", action="wait", reason="job-gone"}', values: 0+20x30 600x150}
    alert_rule_test:
      - alertname: GleanerOrphansGrowing
        eval_time: 170m
        exp_alerts: []

  - name: a finalizer holds a slice
    interval: 1m
    input_series:
      - {series: 'gleaner_objects{job="ops/gleaner", namespace="ml", kind="endpointslice", action="keep", reason="terminating"}', values: 1x70}
    alert_rule_test:
      - alertname: GleanerObjectStuckTerminating
        eval_time: 65m
        exp_alerts:
          - exp_labels: {job: ops/gleaner, severity: info, namespace: ml, kind: endpointslice}
            exp_annotations:
              summary: An object of kind endpointslice in namespace ml has been terminating for an hour.
              runbook_url: docs/operations/runbook.md#gleanerobjectstuckterminating

  - name: OpenShift has moved the tenant's namespace to exported_namespace
    interval: 1m
    input_series:
      - {series: 'gleaner_objects{job="ops/gleaner", namespace="ops", exported_namespace="ml", action="wait", reason="job-gone"}', values: 0+5x180}
      - {series: 'gleaner_objects{job="ops/gleaner", namespace="ops", exported_namespace="ci", action="wait", reason="job-gone"}', values: 900-5x180}
      - {series: 'gleaner_objects{job="ops/gleaner", namespace="ops", exported_namespace="ci", kind="job", action="keep", reason="terminating"}', values: 1x180}
    alert_rule_test:
      - alertname: GleanerOrphansGrowing
        eval_time: 170m
        exp_alerts:
          - exp_labels: {job: ops/gleaner, severity: warning, namespace: ops, exported_namespace: ml}
            exp_annotations:
              summary: The number of orphaned objects in namespace ml has grown by over 100 per hour for two hours.
              runbook_url: docs/operations/runbook.md#gleanerorphansgrowing
      - alertname: GleanerObjectStuckTerminating
        eval_time: 65m
        exp_alerts:
          - exp_labels: {job: ops/gleaner, severity: info, namespace: ops, exported_namespace: ci, kind: job}
            exp_annotations:
              summary: An object of kind job in namespace ci has been terminating for an hour.
              runbook_url: docs/operations/runbook.md#gleanerobjectstuckterminating

  - name: a slow deletion
    interval: 1m
    input_series:
      - {series: 'gleaner_objects{job="ops/gleaner", namespace="ml", kind="endpointslice", action="keep", reason="terminating"}', values: 0x40 1x30}
    alert_rule_test:
      - alertname: GleanerObjectStuckTerminating
        eval_time: 65m
        exp_alerts: []

  - name: a pause that was forgotten
    interval: 1m
    input_series:
      - {series: 'gleaner_paused{job="ops/gleaner"}', values: 1x730}
    alert_rule_test:
      - alertname: GleanerPauseForgotten
        eval_time: 725m
        exp_alerts:
          - exp_labels: {job: ops/gleaner, severity: warning}
            exp_annotations:
              summary: gleaner has been paused for twelve hours, and deletes nothing until it is resumed.
              runbook_url: docs/operations/runbook.md#gleanerpauseforgotten

  - name: a pause for the night
    interval: 1m
    input_series:
      - {series: 'gleaner_paused{job="ops/gleaner"}', values: 0x200 1x530}
    alert_rule_test:
      - alertname: GleanerPauseForgotten
        eval_time: 725m
        exp_alerts: []

  - name: a backlog during a pause
    interval: 1m
    input_series:
      - {series: 'gleaner_objects{job="ops/gleaner", action="delete"}', values: 5x130}
      - {series: 'gleaner_paused{job="ops/gleaner"}', values: 1x130}
    alert_rule_test:
      - alertname: GleanerDeletionsOverdue
        eval_time: 125m
        exp_alerts: []

  - name: workloads that wait for their archive
    interval: 1m
    input_series:
      - {series: 'gleaner_archive_held{job="ops/gleaner"}', values: 3x20}
    alert_rule_test:
      - alertname: GleanerArchiveFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: ops/gleaner, severity: warning}
            exp_annotations:
              summary: gleaner cannot write to its archive, or cannot read a log. The workloads that need an archive are not deleted.
              runbook_url: docs/operations/runbook.md#gleanerarchivefailing

  - name: an audit trail that cannot be written
    interval: 1m
    input_series:
      - {series: 'gleaner_audit_failing{job="ops/gleaner"}', values: 1x20}
    alert_rule_test:
      - alertname: GleanerArchiveFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: ops/gleaner, severity: warning}
            exp_annotations:
              summary: gleaner cannot write to its archive, or cannot read a log. The workloads that need an archive are not deleted.
              runbook_url: docs/operations/runbook.md#gleanerarchivefailing

  - name: logs that cannot be saved, while nothing is due
    interval: 1m
    input_series:
      - {series: 'gleaner_archive_errors_total{job="ops/gleaner", kind="pod", source="sink"}', values: 1+1x20}
    alert_rule_test:
      - alertname: GleanerArchiveFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: ops/gleaner, severity: warning}
            exp_annotations:
              summary: gleaner cannot write to its archive, or cannot read a log. The workloads that need an archive are not deleted.
              runbook_url: docs/operations/runbook.md#gleanerarchivefailing

  - name: a few logs that could not be saved at once
    interval: 1m
    input_series:
      - {series: 'gleaner_archive_errors_total{job="ops/gleaner", kind="pod", source="sink"}', values: 1 5x20}
    alert_rule_test:
      - alertname: GleanerArchiveFailing
        eval_time: 20m
        exp_alerts: []

  - name: a sink that is down for a moment
    interval: 1m
    input_series:
      - {series: 'gleaner_archive_held{job="ops/gleaner"}', values: 0x10 3x10}
    alert_rule_test:
      - alertname: GleanerArchiveFailing
        eval_time: 20m
        exp_alerts: []

  - name: a kind may not be watched, and then may be
    interval: 1m
    input_series:
      - {series: 'gleaner_permission_missing{job="ops/gleaner", resource="secrets", namespace=""}', values: 1x20 stale}
      - {series: 'gleaner_objects{job="ops/gleaner", reason="missing-permission"}', values: 3x20 0x20}
    alert_rule_test:
      - alertname: GleanerPermissionMissing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: ops/gleaner, severity: warning}
            exp_annotations:
              summary: gleaner lacks a permission, and deletes nothing that needs it. gleaner status names the permission.
              runbook_url: docs/operations/runbook.md#gleanerpermissionmissing
      - alertname: GleanerPermissionMissing
        eval_time: 30m
        exp_alerts: []

  - name: a typo is held, and rolled back
    interval: 1m
    input_series:
      - {series: 'gleaner_recent_deletions{job="ops/gleaner", instance="a"}', values: 100x179 stale}
      - {series: 'gleaner_recent_deletions{job="ops/gleaner", instance="b"}', values: _x181 100x20}
      - {series: 'gleaner_change_hold_deletions{job="ops/gleaner", instance="b", kind="job"}', values: _x181 250x8 stale}
      - {series: 'gleaner_change_hold_deletions{job="ops/gleaner", instance="b", kind="service"}', values: _x181 150x8 stale}
    alert_rule_test:
      - alertname: GleanerChangeHoldLarge
        eval_time: 183m
        exp_alerts:
          - exp_labels: {job: ops/gleaner, severity: critical}
            exp_annotations:
              summary: gleaner's policy has changed, and it will delete 400 objects when the hold ends, which is far more than usual.
              runbook_url: docs/operations/runbook.md#gleanerchangeholdlarge
      - alertname: GleanerChangeHoldLarge
        eval_time: 191m
        exp_alerts: []
      - alertname: GleanerManyDeletions
        eval_time: 191m
        exp_alerts: []

  - name: an ordinary change, measured by the Pod before
    interval: 1m
    input_series:
      - {series: 'gleaner_recent_deletions{job="ops/gleaner", instance="a"}', values: 100x179 stale}
      - {series: 'gleaner_recent_deletions{job="ops/gleaner", instance="b"}', values: _x181 0x20}
      - {series: 'gleaner_change_hold_deletions{job="ops/gleaner", instance="b", kind="job"}', values: _x181 290x15}
    alert_rule_test:
      - alertname: GleanerChangeHoldLarge
        eval_time: 190m
        exp_alerts: []

  - name: a handful on a cluster that has deleted nothing
    interval: 1m
    input_series:
      - {series: 'gleaner_recent_deletions{job="ops/gleaner", instance="a"}', values: 0x179 stale}
      - {series: 'gleaner_recent_deletions{job="ops/gleaner", instance="b"}', values: _x181 0x15 50x10}
      - {series: 'gleaner_change_hold_deletions{job="ops/gleaner", instance="b", kind="job"}', values: _x181 50x14 stale}
    alert_rule_test:
      - alertname: GleanerChangeHoldLarge
        eval_time: 190m
        exp_alerts: []
      - alertname: GleanerManyDeletions
        eval_time: 205m
        exp_alerts: []

  - name: a first install, with no past
    interval: 1m
    input_series:
      - {series: 'gleaner_recent_deletions{job="ops/gleaner", instance="b"}', values: 0x15 51x10}
      - {series: 'gleaner_change_hold_deletions{job="ops/gleaner", instance="b", kind="job"}', values: 51x14 stale}
    alert_rule_test:
      - alertname: GleanerChangeHoldLarge
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: ops/gleaner, severity: critical}
            exp_annotations:
              summary: gleaner's policy has changed, and it will delete 51 objects when the hold ends, which is far more than usual.
              runbook_url: docs/operations/runbook.md#gleanerchangeholdlarge
      - alertname: GleanerManyDeletions
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: ops/gleaner, severity: warning}
            exp_annotations:
              summary: gleaner has deleted 51 objects in the last hour, which is far more than usual.
              runbook_url: docs/operations/runbook.md#gleanermanydeletions

  - name: a new Pod has deleted a burst before its first scrape, and is replaced in turn
    interval: 1m
    input_series:
      - {series: 'gleaner_recent_deletions{job="ops/gleaner", instance="a"}', values: 100x179 stale}
      - {series: 'gleaner_recent_deletions{job="ops/gleaner", instance="b"}', values: _x181 900x8 stale}
      - {series: 'gleaner_recent_deletions{job="ops/gleaner", instance="c"}', values: _x193 900x47 100x20}
    alert_rule_test:
      - alertname: GleanerManyDeletions
        eval_time: 179m
        exp_alerts: []
      - alertname: GleanerManyDeletions
        eval_time: 183m
        exp_alerts:
          - exp_labels: {job: ops/gleaner, severity: warning}
            exp_annotations:
              summary: gleaner has deleted 900 objects in the last hour, which is far more than usual.
              runbook_url: docs/operations/runbook.md#gleanermanydeletions
      - alertname: GleanerManyDeletions
        eval_time: 192m
        exp_alerts:
          - exp_labels: {job: ops/gleaner, severity: warning}
            exp_annotations:
              summary: gleaner has deleted 900 objects in the last hour, which is far more than usual.
              runbook_url: docs/operations/runbook.md#gleanermanydeletions
      - alertname: GleanerManyDeletions
        eval_time: 235m
        exp_alerts:
          - exp_labels: {job: ops/gleaner, severity: warning}
            exp_annotations:
              summary: gleaner has deleted 900 objects in the last hour, which is far more than usual.
              runbook_url: docs/operations/runbook.md#gleanermanydeletions
      - alertname: GleanerManyDeletions
        eval_time: 250m
        exp_alerts: []

  - name: a restart of a busy release
    interval: 1m
    input_series:
      - {series: 'gleaner_recent_deletions{job="ops/gleaner", instance="a"}', values: 5000x179 stale}
      - {series: 'gleaner_recent_deletions{job="ops/gleaner", instance="b"}', values: _x181 5000x20}
    alert_rule_test:
      - alertname: GleanerManyDeletions
        eval_time: 190m
        exp_alerts: []

  - name: last night's peak is usual
    interval: 5m
    input_series:
      - {series: 'gleaner_recent_deletions{job="ops/gleaner", instance="a"}', values: 10x23 2000x11 10x275 2000x11}
    alert_rule_test:
      - alertname: GleanerManyDeletions
        eval_time: 26h30m
        exp_alerts: []

  - name: a backlog during a long hold, and after it
    interval: 1m
    input_series:
      - {series: 'gleaner_objects{job="ops/gleaner", action="delete"}', values: 5x260}
      - {series: 'gleaner_change_hold_remaining_seconds{job="ops/gleaner"}', values: 7800-60x130 0x130}
    alert_rule_test:
      - alertname: GleanerDeletionsOverdue
        eval_time: 125m
        exp_alerts: []
      - alertname: GleanerDeletionsOverdue
        eval_time: 255m
        exp_alerts:
          - exp_labels: {job: ops/gleaner, severity: warning}
            exp_annotations:
              summary: gleaner's backlog of objects that are due for deletion has not been empty for two hours.
              runbook_url: docs/operations/runbook.md#gleanerdeletionsoverdue
