kinds:
  - name: sparkapplication
    apiVersion: sparkoperator.k8s.io/v1beta2
    kind: SparkApplication
    resource: sparkapplications
    succeeded:
      field: status.applicationState.state
      values: [COMPLETED]
    failed:
      field: status.applicationState.state
      values: [FAILED]
    finishTime: status.terminationTime
    ownTTL: spec.timeToLiveSeconds
