# The comment above each value is its documentation. A value that sets a flag takes its type from that flag. For any
# other, a note beside the value, such as @objects, gives its type if the default does not.
# 'make generate' builds values.schema.json and docs/reference/values.md from these comments and notes.

image:
  # The image repository. A chart that `make publish` has pushed needs none: while `repository`, `tag` and `digest` are
  # empty, it runs its own image by digest.
  repository: ""
  # The image tag. If empty, the chart's appVersion is used.
  tag: "" # @text
  # The image digest, as `sha256:HEX`. If it is set, it decides which image runs.
  digest: ""
  # The image pull policy.
  pullPolicy: IfNotPresent # @oneOf Always IfNotPresent Never
# Secrets for pulling the image, each as `name: NAME`.
imagePullSecrets: [] # @objects

# `--dry-run`: evaluate objects and log what would be deleted, but delete nothing. In a dry run, the chart gives gleaner
# no permission to delete.
dryRun: true
# `--change-hold`: delete nothing for this long after [the policy has changed](../operations/incident.md#a-mistaken-policy),
# and when the dry run first ends. `0s` turns that off, which is the flag's default.
changeHold: 15m

# `--kinds`: the kinds that gleaner may delete; see [the list](../guides/systems.md). Deleting a `persistentvolumeclaim` can
# destroy its data. With [`namespace`](../guides/expiry.md#namespaces), the chart lets gleaner list every resource.
kinds: [job, service, endpointslice] # @nonEmpty
# `--guard-kinds`: the owned kinds that can [keep their owner](../how-it-decides.md#cascades), or `[none]`. The workloads and `kinds`
# always can. With `secret`, the chart lets gleaner list Secrets. It reads only their metadata.
guardKinds: [pod, service, persistentvolumeclaim, persistentvolume, configmap, secret] # @nonEmpty
# `--kind-file`: definitions of your own workloads and companions, written as the entries of [a kind file](../guides/custom-kinds.md). Add
# their names to `kinds` to delete them, or to `guardKinds` only to guard them.
customKinds: [] # @objects
# `--namespace`: work only in these namespaces, which must exist. The chart then creates Roles instead of a ClusterRole.
# If empty, gleaner works in all namespaces. Each takes memory, and there can be at most 500.
namespaces: []
# `--exclude-namespace`: glob patterns of namespaces to skip, in addition to Kubernetes' own namespaces.
excludeNamespaces: []
# `--namespace-selector`: work only in namespaces that match this label selector. This needs a ClusterRole, even if
# `namespaces` is set.
namespaceSelector: ""
# `--selector`: delete only objects that match this label selector.
selector: ""

# `--succeeded-ttl`: how long a Job is kept after it succeeded. With `never`, it is not deleted.
succeededTTL: 24h
# `--failed-ttl`: how long a Job is kept after it failed. With `never`, it is not deleted.
failedTTL: 7d
# `--orphan-grace`: how long an object must have been an orphan, such as a Service whose Job is gone, before gleaner
# deletes it.
orphanGrace: 30m
# `--allow-owner`: owner kinds, such as `CronJob.batch`, whose finished Jobs gleaner may delete. By default, a Job that
# has an owner is kept.
allowOwners: []
# `--managed-marker`: changes [the markers](reasons.md#managed-markers) by which gleaner knows that a deployment tool
# manages an object. Give `KEY`, `KEY=VALUE` or `manager:PREFIX` to add one, and put a hyphen at its end to exempt it.
managedMarkers: []
# `--keep-last`: in each group, keep this many of the most recently finished workloads, even past the TTL that the flags
# or the Namespace set. Give one number for both outcomes, or `{succeeded: 1, failed: 3}`. Null means 0.
keepLast: null
# `--keep-at-most`: in each group, delete early the workloads beyond this many of the most recently finished. It has the
# forms of `keepLast`, and null or 0 means no limit.
keepAtMost: null
# `--max-ttl`: a ceiling on `gleaner/ttl`, on the TTLs of Namespaces, on a workload's own TTL and on `keepLast`. It is
# never below `succeededTTL` or `failedTTL`.
maxTTL: never
# `--notice`: how long before a workload goes gleaner announces that, by an annotation and an Event. This needs
# permission to patch workloads.
notice: 0s
# `--group-by`: the label whose value names a workload's group for `keepLast` and `keepAtMost`. With `"*"`, each kind in a
# namespace is one group.
groupBy: ""
# `--link`: [ties Services and companions to a parent](../guides/companions.md#links) by a label of your own. Write each as
# `LABEL=KIND` or `LABEL=KIND:LABEL2`.
links: []
# `--convention`: the launchers whose own labels gleaner follows, as a list or as one string with commas. The choices
# are `funnel`, `tekton`, `spark`, `arc`, `dagster` and `janitor`; see [Systems](../guides/systems.md). `funnel`, `arc` and
# [`janitor`](../guides/migrating.md#kube-janitor) can delete running work.
convention: none
# `--adopt`: make an existing Job the owner of its Service of the same name, so that Kubernetes deletes them together.
# This needs permission to patch Services.
adopt: false
# `--missing-service-ttl`: delete a running Indexed Job after its headless Service has been missing for this long.
missingServiceTTL: never
# `--evicted-pod-ttl`: how long a finished Pod of a ReplicaSet is kept, as after an eviction. `kinds` must hold `pod`.
evictedPodTTL: never
# `--stuck-ttl`: delete a Pod or Job without an owner after it has been [unable to start](../guides/systems.md#stuck-pods-and-jobs)
# for this long.
stuckTTL: never
# `--sidecar-ttl`: delete a Job this long after its work ended, if [only a sidecar](../guides/expiry.md#a-job-that-only-a-sidecar-keeps-running)
# keeps it running.
sidecarTTL: never
# `--sidecar-container`: the names of further containers that count as sidecars. A name such as `proxy-*` matches by
# its prefix.
sidecarContainers: []
# `--superseded-ttl`: delete a CronJob's failed Job this long after [a later scheduled run succeeded](../guides/team-policies.md#reach-one-teams-leftovers).
supersededTTL: never
# `--pod-ttl`: delete a finished Pod this long after [its workload finished](../guides/pods.md), and keep the workload.
podTTL: never
# `--delete-rate`: the maximum number of deletes per second, or `unlimited`. Kubernetes' garbage collector, which
# deletes a Job's Pods, has [its own rate limit](../operations/sizing.md#delete-rate).
deleteRate: 20
# `--delete-budget`: the maximum number of deletes in any hour, or `unlimited`.
deleteBudget: unlimited

# `--archive`: [archive](../guides/archive.md) each workload with its Pods and logs before deleting it, and keep an audit trail. Give
# `s3://BUCKET/PREFIX`, or `file:///FOLDER` on a volume that outlives the Pod. gleaner can then read every tenant's logs.
archive: ""
# `--archive-outcomes`: which workloads are archived: `failed`, `all` or `none`.
archiveOutcomes: failed
# `--archive-kept`: also archive the workloads that gleaner will not delete, such as a CronJob's.
archiveKept: false
# `--archive-max-log`: the most that is kept of one log. Of a longer log, the end is kept.
archiveMaxLog: 10MiB
# The URL of an S3-compatible store other than Amazon's. It is passed as `AWS_ENDPOINT_URL`.
archiveEndpoint: ""
# `--archive-addressing`: whether a request names the bucket in its `path` or in a `virtual` host. `auto` takes the path
# if there is an endpoint.
archiveAddressing: auto
# The name of a Secret whose keys become gleaner's environment, such as `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and
# `AWS_REGION`. For a web identity, leave it empty and use `serviceAccount.annotations`.
archiveSecret: ""

# Other TTLs and limits for some namespaces, kinds or labels. The first rule that matches an object applies. See
# [the policy file](../guides/team-policies.md).
rules: [] # @objects
configCheck:
  # Before an install, an upgrade or a rollback, have the new image check the new values in a Job. If gleaner would
  # refuse them, Helm fails and the old Pod keeps running.
  enabled: true

# `--workers`: the maximum number of deletions in progress at the same time.
workers: 64
# `--history-retention`: how long deletions are kept in the history.
historyRetention: 7d
# `--events`: which Kubernetes Events gleaner emits. `warnings` reports problems that an object's owner must fix, `all`
# also reports each deletion, and `none` emits no Events.
events: warnings
# `--tenant-reports`: keep a ConfigMap `gleaner-report` in each namespace that has something to report, so that
# [tenants](../guides/tenants.md) can see what goes next and what went lately. This needs permission to write ConfigMaps.
tenantReports: false
# `--listen`: the port of `/metrics`, `/healthz` and `/readyz`.
port: 8080 # @range 1 65535
# `--log-format`: `text` or `json`.
logFormat: text
# `--log-level`: `debug`, `info`, `warn` or `error`.
logLevel: info
# `--kubeconfig`: the path of a kubeconfig mounted from `extraVolumes`, to clean up another cluster. gleaner's
# permissions and its Lease are then in that cluster, so set `rbac.create=false`. If empty, gleaner cleans up the
# cluster that it runs in.
kubeconfig: ""
# `--context`: the context to use from that kubeconfig.
context: ""
# Extra flags for `gleaner run`, other than `--config`. The chart does not add any permissions that these flags need.
extraArgs: []

# The number of replicas. More than one needs `persistence.enabled=false`; see
# [standbys](../operations/sizing.md#standbys-and-several-releases).
replicaCount: 1 # @range 0 100
leaderElection:
  # `--leader-elect`: delete only while holding a Lease. Pausing needs this, because the pause is an annotation on the
  # Lease.
  enabled: true
  # `--leader-elect-resource-name`: the name of the Lease. If empty, the release's full name is used, even in a dry run.
  resourceName: ""
  # `--leader-elect-resource-namespace`: the namespace of the Lease. If empty, the release's namespace is used.
  resourceNamespace: ""
  # `--leader-elect-lease-duration`: how long a standby waits after the leader's last renewal before it takes over. It
  # must be longer than `renewDeadline`.
  leaseDuration: 15s # @textOrNumber
  # `--leader-elect-renew-deadline`: how long the leader keeps working without a successful renewal. It must be more
  # than 1.2 times `retryPeriod`.
  renewDeadline: 10s # @textOrNumber
  # `--leader-elect-retry-period`: how often the Lease is renewed.
  retryPeriod: 2s # @textOrNumber

persistence:
  # Keep the store on a PersistentVolumeClaim (PVC). Without a PVC, replacing the Pod restarts the grace timers, resets
  # the hourly budget, and loses the history.
  enabled: true
  # The name of an existing PVC to use. If empty, the chart creates a PVC.
  existingClaim: ""
  # The PVC's StorageClass. Leave it empty for the default class, or use `-` for no class. Do not use NFS, on which the
  # store is not safe.
  storageClass: ""
  # The size of the PVC. The store file never shrinks.
  size: 1Gi
  # Annotations for the PVC. `helm.sh/resource-policy: keep` stops `helm uninstall` from deleting the PVC. The chart sets
  # that itself if `archive` is a folder on the PVC.
  annotations: {}
  # Where the volume is mounted. `--store` is set to `gleaner/gleaner.db` under this path.
  mountPath: /var/lib/gleaner

# The container's resource requests and limits. The defaults are enough for 100,000 objects and 75,000 Pods; see
# [Sizing](../operations/sizing.md#memory) for other clusters.
resources: # @any
  requests:
    cpu: 50m
    memory: 256Mi
  limits:
    memory: 512Mi

serviceMonitor:
  # Create a ServiceMonitor. This needs the Prometheus Operator's CRDs.
  enabled: false
  # How often Prometheus scrapes gleaner.
  interval: 30s
  # Labels for the ServiceMonitor, to match your Prometheus's `serviceMonitorSelector`.
  labels: {}
prometheusRule:
  # Create the alerts as a PrometheusRule.
  enabled: false
  # The `job` label that the alerts match, and that the chart's ServiceMonitor sets. If empty, it is
  # `NAMESPACE/FULLNAME`. If you configure the scrape yourself, set this to that scrape's label.
  job: ""
  # The URL of your copy of docs/operations/runbook.md. Each alert links to its own section of that page.
  runbookURL: docs/operations/runbook.md
  # `GleanerChangeHoldLarge` and `GleanerManyDeletions` fire only for more objects than this.
  unusualFloor: 50 # @range 0 1000000000
  # Those two alerts fire only for more than this many times the deletions of [a usual busy hour](../operations/runbook.md#gleanermanydeletions).
  unusualFactor: 3 # @range 1 1000
  # Labels for the PrometheusRule, to match your Prometheus's `ruleSelector`.
  labels: {}
dashboards:
  # Create a ConfigMap for each dashboard, for Grafana's sidecar to load. The dashboards show all releases, so enable
  # this in only one.
  enabled: false
  # The namespace of the dashboard ConfigMaps. If empty, the release's namespace is used.
  namespace: ""
  # Labels for the dashboard ConfigMaps, by which Grafana's sidecar finds them.
  labels:
    grafana_dashboard: "1"
  # Annotations for the dashboard ConfigMaps, such as the one that tells the sidecar which folder to use.
  annotations: {}

releaseAccess:
  # `--release-port`: the port on the Pod's loopback at which the leader answers the commands that have `--release`. Only
  # a port-forward, or another container of the Pod, reaches it. 0 turns it off.
  port: 9477 # @range 0 65535
  # Create the Role `FULLNAME-reader`, which allows `--release`. Whoever you bind it to can port-forward to every Pod in
  # the release's namespace, and can read every tenant's stored manifests and archived logs.
  createRole: false
rbac:
  # Create the RBAC roles and bindings that gleaner needs.
  create: true
serviceAccount:
  # Create the ServiceAccount.
  create: true
  # The name of the ServiceAccount. If empty, the release's full name is used.
  name: ""
  # Annotations for the ServiceAccount.
  annotations: {}

# Replaces the chart's name in the names of the objects that the chart creates.
nameOverride: ""
# Replaces the release's full name, after which the chart names its objects.
fullnameOverride: ""
# Labels for every object that the chart creates.
commonLabels: {}
# Extra labels for the Pods.
podLabels: {}
# Annotations for the Pods.
podAnnotations: {}
# The Pods' security context. The defaults meet the `restricted` Pod Security Standard.
podSecurityContext: # @any
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
# The container's security context.
securityContext: # @any
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
# The Pods' PriorityClass.
priorityClassName: ""
# The Pods' node selector.
nodeSelector: {}
# The Pods' tolerations.
tolerations: [] # @objects
# The Pods' affinity rules.
affinity: {} # @any
# The Pods' topology spread constraints.
topologySpreadConstraints: [] # @objects
# Extra environment variables for the container.
extraEnv: [] # @objects
# Extra volumes for the Pods.
extraVolumes: [] # @objects
# Extra volume mounts for the container.
extraVolumeMounts: [] # @objects
