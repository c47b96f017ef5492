# The comment above a value is its documentation, and a note such as @duration beside it is its type.
# 'make generate' makes values.schema.json and docs/values.md from them.

image:
  # Required. No image is published: build one with `make image`, and push it.
  repository: ""
  # Empty for the chart's appVersion.
  tag: "" # @text
  # When the kubelet pulls it.
  pullPolicy: IfNotPresent # @oneOf Always IfNotPresent Never
# Secrets to pull the image with, each as `name: NAME`.
imagePullSecrets: [] # @objects

# Judge and log, but delete nothing. gleaner then has no right to delete.
dryRun: true

# `--kinds`: what may be deleted; see [the list](systems.md). Deleting a `persistentvolumeclaim` can destroy its data.
kinds: [job, service, endpointslice] # @nonEmpty
# `--kind-file`: workloads of your own, as the entries of [such a file](systems.md#your-own-kinds). Name them in `kinds` too.
customKinds: [] # @objects
# `--namespace`: work only in these, with Roles in place of a ClusterRole. They must exist. Empty for all.
namespaces: []
# `--exclude-namespace`: globs of namespaces to leave alone, besides Kubernetes' own.
excludeNamespaces: []
# `--namespace-selector`: work only in namespaces with these labels. It needs a ClusterRole, even with `namespaces`.
namespaceSelector: ""
# `--selector`: delete only objects with these labels.
selector: ""

# `--succeeded-ttl`: how long a Job stays after it succeeded, or `never`.
succeededTTL: 24h # @duration
# `--failed-ttl`: how long a Job stays after it failed, or `never`.
failedTTL: 7d # @duration
# `--orphan-grace`: how long an object must have been an orphan before it goes.
orphanGrace: 30m # @positiveDuration
# `--allow-owner`: delete finished Jobs even if owned by these, such as `CronJob.batch`.
allowOwners: []
# `--managed-marker`: `KEY` adds a marker of deployment tools, and `KEY-` takes one away.
managedMarkers: []
# `--keep-last`: spare this many that finished last, for each outcome in each group.
keepLast: 0 # @range 0 1000000
# `--group-by`: the label that names a workload's group.
groupBy: ""
# `--convention`: `funnel` ties Funnel's objects to their tasks, and stops executors whose worker is gone.
convention: none # @oneOf none funnel
# `--adopt`: make a live Job the owner of its Service of the same name. It needs the right to patch Services.
adopt: false
# `--missing-service-ttl`: delete a running Indexed Job after it has had no Service for this long.
missingServiceTTL: never # @positiveDuration
# `--delete-rate`: deletes a second, or `unlimited`. The garbage collector has [a pace of its own](limits.md#pace).
deleteRate: 20 # @rate
# `--delete-budget`: the most deletes in any hour, or `unlimited`.
deleteBudget: unlimited # @budget

# `--workers`: the most deletions under way at once.
workers: 64 # @range 1 1024
# `--history-retention`: how long deletions stay in the history.
historyRetention: 7d # @positiveDuration
# `--events`: `warnings` for what a tenant must fix, `all` for each deletion too, or `none`.
events: warnings # @oneOf warnings all none
# `--listen`: the port of `/metrics`, `/healthz` and `/readyz`.
port: 8080 # @range 1 65535
# `--log-format`: `text` or `json`.
logFormat: text # @oneOf text json
# `--log-level`: `debug`, `info`, `warn` or `error`.
logLevel: info # @oneOf debug info warn error
# `--kubeconfig`: a file from `extraVolumes`, to clean another cluster. Its rights and the Lease are then in that cluster, so set `rbac.create=false`. Empty for the Pod's own.
kubeconfig: ""
# `--context`: the context of that file.
context: ""
# More flags for `gleaner run`. The rights do not follow these.
extraArgs: []

# More than one needs `persistence.enabled=false`; see [standbys](install.md#standbys-and-several-releases).
replicaCount: 1 # @range 0 100
leaderElection:
  # `--leader-elect`: delete only while holding a Lease. Pausing needs it.
  enabled: true
  # `--leader-elect-resource-name`: empty for the release's full name, in a dry run too.
  resourceName: ""
  # `--leader-elect-resource-namespace`: empty for the release's namespace.
  resourceNamespace: ""
  # `--leader-elect-lease-duration`: how long a standby waits for a silent leader. It must be longer than `renewDeadline`.
  leaseDuration: 15s # @positiveDuration
  # `--leader-elect-renew-deadline`: how long the leader goes on without a renewal. It must be over 1.2 times `retryPeriod`.
  renewDeadline: 10s # @positiveDuration
  # `--leader-elect-retry-period`: how often the Lease is renewed.
  retryPeriod: 2s # @positiveDuration

persistence:
  # Keep the store on a PersistentVolumeClaim. Without one, a new Pod forgets clocks, budget and history.
  enabled: true
  # A claim to use in place of the chart's own.
  existingClaim: ""
  # Empty for the default class, or `-` for none. Not NFS, where the store is unsafe.
  storageClass: ""
  # The claim's size. The store's file never shrinks.
  size: 1Gi
  # For the claim. `helm.sh/resource-policy: keep` saves it from `helm uninstall`.
  annotations: {}
  # `--store` is `gleaner/gleaner.db` below this.
  mountPath: /var/lib/gleaner

# Enough for 100,000 objects.
resources: # @any
  requests:
    cpu: 50m
    memory: 256Mi
  limits:
    memory: 512Mi

serviceMonitor:
  # Create a ServiceMonitor. It needs the Prometheus Operator's CRDs.
  enabled: false
  # How often to scrape.
  interval: 30s
  # Labels that your Prometheus selects ServiceMonitors by.
  labels: {}
prometheusRule:
  # Create the alerts as a PrometheusRule.
  enabled: false
  # The `job` label of a scrape of your own. Leave it empty with the ServiceMonitor, whose label is `NAMESPACE/FULLNAME`.
  job: ""
  # Where your copy of docs/runbook.md is served. Each alert links to its section.
  runbookURL: docs/runbook.md
  # Labels that your Prometheus selects rules by.
  labels: {}
dashboards:
  # Create a ConfigMap for each dashboard, for Grafana's sidecar. One release's serve all releases.
  enabled: false
  # Empty for the release's namespace.
  namespace: ""
  # Labels that the sidecar looks for.
  labels:
    grafana_dashboard: "1"
  # For the ConfigMaps, such as the sidecar's folder.
  annotations: {}

rbac:
  # Create the roles and their bindings.
  create: true
serviceAccount:
  # Create the ServiceAccount.
  create: true
  # Empty for the release's full name.
  name: ""
  # For the ServiceAccount.
  annotations: {}

# In place of the chart's name in the objects' names.
nameOverride: ""
# In place of the objects' whole name.
fullnameOverride: ""
# For every object.
commonLabels: {}
# For the Pods.
podLabels: {}
# For the Pods.
podAnnotations: {}
# The defaults meet the `restricted` Pod Security level.
podSecurityContext: # @any
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
# For the container.
securityContext: # @any
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
# For the Pods.
priorityClassName: ""
# For the Pods.
nodeSelector: {}
# For the Pods.
tolerations: [] # @objects
# For the Pods.
affinity: {} # @any
# For the Pods.
topologySpreadConstraints: [] # @objects
# For the container.
extraEnv: [] # @objects
# For the Pods.
extraVolumes: [] # @objects
# For the container.
extraVolumeMounts: [] # @objects
