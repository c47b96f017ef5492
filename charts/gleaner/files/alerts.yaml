# These rules can be used unchanged if the Prometheus scrape job is named gleaner.
# The chart replaces that name with the release's own job label, and each number that has a value's name beside it.
# Where honorLabels is overridden, as on OpenShift, the tenant's namespace is in the label exported_namespace.
groups:
  - name: gleaner
    rules:
      - alert: GleanerNoLeader
        expr: absent(gleaner_leader{job="gleaner"}) or max by (job) (gleaner_leader{job="gleaner"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No gleaner replica is the leader, or none is being scraped. Without a leader, nothing is cleaned up.
      # In the next two, "usual" is the 99th percentile of the week's hourly counts, whichever Pod reported them. That
      # includes a nightly peak, but not one earlier burst. The offset keeps a burst from being its own measure.
      # Without a past, "unless" removes nothing, and the floor alone decides.
      - alert: GleanerChangeHoldLarge
        expr: |-
          sum by (job) (max by (job, kind) (gleaner_change_hold_deletions{job="gleaner"}))
            > 50 # unusualFloor
          unless on (job)
          sum by (job) (max by (job, kind) (gleaner_change_hold_deletions{job="gleaner"}))
            <= 3 # unusualFactor
            * quantile_over_time(0.99, (max by (job) (gleaner_recent_deletions{job="gleaner"}))[7d:15m] offset 1h)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: gleaner's policy has changed, and it will delete {{ $value | printf "%.0f" }} objects when the hold ends, which is far more than usual.
      - alert: GleanerManyDeletions
        # The five minutes bridge the replacement of a Pod.
        expr: |-
          max by (job) (max_over_time(gleaner_recent_deletions{job="gleaner"}[5m]))
            > 50 # unusualFloor
          unless on (job)
          max by (job) (max_over_time(gleaner_recent_deletions{job="gleaner"}[5m]))
            <= 3 # unusualFactor
            * quantile_over_time(0.99, (max by (job) (gleaner_recent_deletions{job="gleaner"}))[7d:15m] offset 1h)
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: gleaner has deleted {{ $value | printf "%.0f" }} objects in the last hour, which is far more than usual.
      - alert: GleanerDeletesFailing
        # A 409 is not a failure: it means that a precondition protected an object that had changed.
        # The 10-minute window is longer than the longest retry backoff.
        expr: >-
          sum by (job, kind) (
            increase(gleaner_deletion_errors_total{job="gleaner", code!="409"}[10m])
          ) > 0
          or
          sum by (job, kind) (increase(gleaner_confirmation_errors_total{job="gleaner"}[10m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: gleaner keeps failing to delete objects of kind {{ $labels.kind }}.
      - alert: GleanerDeletionsOverdue
        expr: >-
          sum by (job) (gleaner_objects{job="gleaner", action="delete"}) > 0
          unless on (job) gleaner_dry_run{job="gleaner"} == 1
          unless on (job) gleaner_paused{job="gleaner"} == 1
          unless on (job) gleaner_change_hold_remaining_seconds{job="gleaner"} > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: gleaner's backlog of objects that are due for deletion has not been empty for two hours.
      - alert: GleanerPauseForgotten
        expr: max by (job) (gleaner_paused{job="gleaner"}) == 1
        for: 12h
        labels: {severity: warning}
        annotations:
          summary: gleaner has been paused for twelve hours, and deletes nothing until it is resumed.
      - alert: GleanerBudgetSpent
        expr: >-
          max by (job) (gleaner_budget_spent{job="gleaner"}) >= max by (job) (gleaner_budget_limit{job="gleaner"})
          and on (job) sum by (job) (gleaner_objects{job="gleaner", action="delete"}) > 0
          unless on (job) gleaner_dry_run{job="gleaner"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: gleaner has used up its hourly delete budget, and more objects are due for deletion.
      - alert: GleanerStoreFailing
        expr: max by (job) (gleaner_store_failing{job="gleaner"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: gleaner cannot write to its store file, so it has stopped deleting.
      - alert: GleanerArchiveFailing
        # The errors are needed too: a log that cannot be saved as it ends holds nothing up for days, but may be lost.
        expr: >-
          max by (job) (gleaner_archive_held{job="gleaner"}) > 0
          or max by (job) (gleaner_audit_failing{job="gleaner"}) == 1
          or sum by (job) (increase(gleaner_archive_errors_total{job="gleaner", source="sink"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: gleaner cannot write to its archive, or cannot read a log. The workloads that need an archive are not deleted.
      - alert: GleanerWatchBroken
        # The error counter is needed too: a watch that keeps stalling counts as up until each stall is found.
        expr: >-
          min by (job, kind) (gleaner_watch_up{job="gleaner"}) == 0
          or
          sum by (job, kind) (increase(gleaner_watch_errors_total{job="gleaner"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: gleaner's watch of kind {{ $labels.kind }} is failing, so the deletions that depend on that kind are postponed.
      - alert: GleanerPermissionMissing
        expr: >-
          max by (job) (gleaner_permission_missing{job="gleaner"}) == 1
          or
          sum by (job) (gleaner_objects{job="gleaner", reason="missing-permission"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: gleaner lacks a permission, and deletes nothing that needs it. gleaner status names the permission.
      - alert: GleanerOrphansGrowing
        expr: >-
          sum by (job, namespace, exported_namespace) (gleaner_objects{job="gleaner", action=~"wait|delete", reason=~".*-gone"})
          - (
            sum by (job, namespace, exported_namespace) (gleaner_objects{job="gleaner", action=~"wait|delete", reason=~".*-gone"} offset 1h)
            or 0 * sum by (job, namespace, exported_namespace) (gleaner_objects{job="gleaner"})
          ) > 100
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: The number of orphaned objects in namespace {{ or $labels.exported_namespace $labels.namespace }} has grown by over 100 per hour for two hours.
      - alert: GleanerObjectStuckTerminating
        expr: sum by (job, namespace, exported_namespace, kind) (gleaner_objects{job="gleaner", reason="terminating"}) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: An object of kind {{ $labels.kind }} in namespace {{ or $labels.exported_namespace $labels.namespace }} has been terminating for an hour.
