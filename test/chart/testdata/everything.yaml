image: {repository: example.invalid/gleaner, tag: 20300101, pullPolicy: Always}
imagePullSecrets: [{name: pull}]
dryRun: false
changeHold: 1 hour
kinds: [Jobs, " svc "]
guardKinds: [pod, PVC, cm]
customKinds:
  - {name: run, apiVersion: example.com/v1, kind: Run, resource: runs, succeeded: {condition: Done}, failed: {condition: Failed}}
keepLast: 3
keepAtMost: {failed: 50}
maxTTL: 2 weeks
notice: 1 day
rules: [{name: production, match: {namespaceSelector: tier=prod}, keep: true}]
groupBy: example.com/pipeline
historyRetention: 30d
events: all
tenantReports: true
convention: "funnel, dagster"
links: [job-name=job, "example.com/run=Pod:run"]
evictedPodTTL: never
stuckTTL: 6h
adopt: true
missingServiceTTL: 1h
namespaces: [team-a, "1234567"]
excludeNamespaces: ["prod-*"]
namespaceSelector: "tier in (batch, ml),!frozen"
selector: "app.kubernetes.io/part-of!=shop"
succeededTTL: 0
failedTTL: " Never "
orphanGrace: 1d12h
allowOwners: [CronJob.batch]
managedMarkers: [example.com/managed, helm.sh/hook-]
deleteRate: 0.5
deleteBudget: 10000000
archive: s3://logs/gleaner
archiveOutcomes: all
archiveMaxLog: 1Mi
archiveEndpoint: https://s3.example.invalid
archiveSecret: s3
workers: 4
port: 9090
logFormat: json
logLevel: debug
kubeconfig: /etc/remote/kubeconfig
context: "arn:aws:eks #1: \"it's\" {{ odd }}"
leaderElection: {resourceName: lock, resourceNamespace: locks, leaseDuration: 30s, renewDeadline: 20s, retryPeriod: 5s}
persistence: {storageClass: fast, size: 2Gi, mountPath: /data, annotations: {helm.sh/resource-policy: keep}}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
prometheusRule: {enabled: true, labels: {release: prometheus}}
dashboards: {enabled: true, annotations: {grafana_folder: Batch}}
serviceAccount: {name: cleaner, annotations: {example.com/role: cleaner}}
commonLabels: {cost-centre: 1234567}
podLabels: {app.kubernetes.io/name: ignored}
podAnnotations: {example.com/scrape: true}
priorityClassName: low
nodeSelector: {example.com/system: true}
tolerations: [{key: system, operator: Exists}]
affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: spot, operator: DoesNotExist}]}}]}}
topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}]
extraEnv: [{name: TZ, value: UTC}]
extraVolumes: [{name: remote, secret: {secretName: remote}}]
extraVolumeMounts: [{name: remote, mountPath: /etc/remote}]
