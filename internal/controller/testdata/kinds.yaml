# The simulation's custom workload.
kinds:
  - name: run
    apiVersion: example.com/v1
    kind: Run
    resource: runs
    succeeded: {cel: "object.status.phase == 'Done'"}
    failed: {cel: "object.status.phase == 'Failed'"}
    finishTime: {cel: object.status.endTime}
    pods: {label: run-name}
    holds:
      - {cel: "object.?metadata.?labels.?archived.orValue('') == 'no'", message: It has not been archived.}
