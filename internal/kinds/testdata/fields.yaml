kinds:
  - name: render
    apiVersion: media.example.com/v1
    kind: Render
    resource: renders
    succeeded:
      field: status.state.phase
      values: [Done]
    failed:
      field: status.state.phase
      values: [Failed, Cancelled]
    finishTime: status.endTime
    ownTTL: spec.ttlSeconds
