kinds:
  - name: build
    apiVersion: ci.example.com/v1
    kind: Build
    resource: builds
    succeeded:
      cel: "object.status.conditions.exists(c, c.type == 'Succeeded' && c.status == 'True')"
    failed:
      cel: "object.status.conditions.exists(c, c.type == 'Succeeded' && c.status == 'False')"
    finishTime:
      cel: "object.status.completionTime"
    ownTTL:
      cel: "object.?spec.?ttlSeconds"
    minTTL:
      cel: "object.?spec.?release.orValue(false) ? dyn('never') : duration('2h')"
    holds:
      - cel: "object.metadata.?labels[?'ci.example.com/upload'].orValue('') == 'pending'"
        message: The build's artifacts have not been uploaded.
