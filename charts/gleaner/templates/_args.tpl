{{/* Renders the flags of gleaner run as a YAML list. */}}
{{- define "gleaner.args" -}}
{{- $v := .Values -}}
{{- $flags := dict
  "dry-run" $v.dryRun
  "kinds" $v.kinds
  "guard-kinds" $v.guardKinds
  "namespace" $v.namespaces
  "exclude-namespace" $v.excludeNamespaces
  "namespace-selector" $v.namespaceSelector
  "selector" $v.selector
  "succeeded-ttl" $v.succeededTTL
  "failed-ttl" $v.failedTTL
  "orphan-grace" $v.orphanGrace
  "allow-owner" $v.allowOwners
  "managed-marker" $v.managedMarkers
  "kind-file" (ternary "" "/etc/gleaner/kinds.yaml" (empty $v.customKinds))
  "keep-last" $v.keepLast
  "keep-at-most" $v.keepAtMost
  "max-ttl" $v.maxTTL
  "notice" $v.notice
  "config" (ternary "" "/etc/gleaner/config.yaml" (empty $v.rules))
  "group-by" $v.groupBy
  "history-retention" $v.historyRetention
  "events" $v.events
  "convention" $v.convention
  "link" $v.links
  "evicted-pod-ttl" $v.evictedPodTTL
  "stuck-ttl" $v.stuckTTL
  "adopt" $v.adopt
  "missing-service-ttl" $v.missingServiceTTL
  "delete-rate" $v.deleteRate
  "delete-budget" $v.deleteBudget
  "archive" $v.archive
  "workers" $v.workers
  "store" (printf "%s/gleaner/gleaner.db" $v.persistence.mountPath | clean)
  "listen" (printf ":%d" (int $v.port))
  "release-port" (dig "releaseAccess" "port" 9477 $v.AsMap)
  "log-format" $v.logFormat
  "log-level" $v.logLevel
  "kubeconfig" $v.kubeconfig
  "context" $v.context
  "leader-elect" $v.leaderElection.enabled
-}}
{{- if or $v.archive (eq ($v.archiveOutcomes | default "") "all") -}}
{{- $_ := set $flags "archive-outcomes" $v.archiveOutcomes -}}
{{- $_ := set $flags "archive-max-log" $v.archiveMaxLog -}}
{{- end -}}
{{- if $v.leaderElection.enabled -}}
{{- $_ := set $flags "leader-elect-resource-name" (include "gleaner.lease" .) -}}
{{- $_ := set $flags "leader-elect-resource-namespace" (include "gleaner.leaseNamespace" .) -}}
{{- $_ := set $flags "leader-elect-lease-duration" $v.leaderElection.leaseDuration -}}
{{- $_ := set $flags "leader-elect-renew-deadline" $v.leaderElection.renewDeadline -}}
{{- $_ := set $flags "leader-elect-retry-period" $v.leaderElection.retryPeriod -}}
{{- end -}}

{{- $args := list -}}
{{- range $name, $value := $flags -}}
{{- if kindIs "slice" $value -}}
{{- $texts := list -}}
{{- range $value }}{{ $texts = append $texts (include "gleaner.text" .) }}{{ end -}}
{{- $value = join "," $texts -}}
{{- end -}}
{{- if kindIs "map" $value -}}
{{- $texts := list -}}
{{- range $key, $count := $value }}{{ $texts = append $texts (printf "%s=%s" $key (include "gleaner.text" $count)) }}{{ end -}}
{{- $value = join "," $texts -}}
{{- end -}}
{{- if not (kindIs "invalid" $value) -}}
{{- with include "gleaner.text" $value }}{{ $args = append $args (printf "--%s=%s" $name .) }}{{ end -}}
{{- end -}}
{{- end -}}

{{- range concat $args ($v.extraArgs | default list) }}
{{- $arg := include "gleaner.text" . }}
{{- /* Escape dollar signs where needed, because the kubelet expands $(NAME) and turns $$ into $. */}}
- {{ ternary (replace "$" "$$" $arg) $arg (regexMatch "\\$[$(]" $arg) | toJson }}
{{- end -}}
{{- end -}}

{{/* Renders the files that those flags name, as the data of a ConfigMap. It renders nothing if there are none. */}}
{{- define "gleaner.files" -}}
{{- with .Values.customKinds }}
kinds.yaml: | {{- toYaml (dict "kinds" .) | nindent 2 }}
{{- end }}
{{- with .Values.rules }}
config.yaml: | {{- toYaml (dict "rules" .) | nindent 2 }}
{{- end }}
{{- end -}}
