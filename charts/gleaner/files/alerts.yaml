# These rules work as they are for a scrape job named gleaner. The chart puts the release's job in its place.
groups:
  - name: gleaner
    rules:
      - alert: GleanerNoLeader
        expr: absent(gleaner_leader{job="gleaner"}) or max by (job) (gleaner_leader{job="gleaner"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No gleaner is at work, so leftovers pile up.
      - alert: GleanerDeletesFailing
        # A conflict is no fault: it is a precondition at work. The window outlasts the longest backoff.
        expr: >-
          sum by (job, kind) (
            increase(gleaner_deletion_errors_total{job="gleaner", code!="409"}[10m])
          ) > 0
          or
          sum by (job, kind) (increase(gleaner_confirmation_errors_total{job="gleaner"}[10m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: Deletions of {{ $labels.kind }} keep failing.
      - alert: GleanerDeletionsOverdue
        expr: >-
          sum by (job) (gleaner_objects{job="gleaner", action="delete"}) > 0
          unless on (job) gleaner_dry_run{job="gleaner"} == 1
          unless on (job) gleaner_paused{job="gleaner"} == 1
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: Objects have been due for two hours without a break.
      - alert: GleanerPauseForgotten
        expr: max by (job) (gleaner_paused{job="gleaner"}) == 1
        for: 12h
        labels: {severity: warning}
        annotations:
          summary: gleaner has been paused for twelve hours.
      - alert: GleanerBudgetSpent
        expr: >-
          max by (job) (gleaner_budget_spent{job="gleaner"}) >= max by (job) (gleaner_budget_limit{job="gleaner"})
          and on (job) sum by (job) (gleaner_objects{job="gleaner", action="delete"}) > 0
          unless on (job) gleaner_dry_run{job="gleaner"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The hourly delete budget is spent, and more objects are due.
      - alert: GleanerStoreFailing
        expr: max by (job) (gleaner_store_failing{job="gleaner"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The store cannot be written, so nothing is deleted.
      - alert: GleanerWatchBroken
        # A watch that stalls is opened again and again, and so looks up most of the time.
        expr: >-
          min by (job, kind) (gleaner_watch_up{job="gleaner"}) == 0
          or
          sum by (job, kind) (increase(gleaner_watch_errors_total{job="gleaner"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The watch of {{ $labels.kind }} is broken, so deletions that depend on it wait.
      - alert: GleanerOrphansGrowing
        expr: >-
          sum by (job, namespace) (gleaner_objects{job="gleaner", action=~"wait|delete", reason=~".*-gone"})
          - (
            sum by (job, namespace) (gleaner_objects{job="gleaner", action=~"wait|delete", reason=~".*-gone"} offset 1h)
            or 0 * sum by (job, namespace) (gleaner_objects{job="gleaner"})
          ) > 100
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: Orphans in {{ $labels.namespace }} have grown by over 100 an hour for two hours.
      - alert: GleanerObjectStuckTerminating
        expr: sum by (job, namespace, kind) (gleaner_objects{job="gleaner", reason="terminating"}) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: An object of kind {{ $labels.kind }} in {{ $labels.namespace }} has been terminating for an hour.
