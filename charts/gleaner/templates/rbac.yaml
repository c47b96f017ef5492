{{- $namespaces := include "gleaner.items" .Values.namespaces | fromJsonArray }}
{{- $cluster := list }}
{{- $local := list }}
{{- range include "gleaner.permissions" . | fromJsonArray }}
{{- if or .cluster (not $namespaces) }}{{ $cluster = append $cluster . }}{{ else }}{{ $local = append $local . }}{{ end }}
{{- end }}

{{- if .Values.rbac.create }}
{{- if $cluster }}
{{- include "gleaner.role" (dict "root" $ "rules" (include "gleaner.rules" $cluster)) }}
{{- end }}
{{- range $namespaces }}
{{- $rules := include "gleaner.rules" $local }}
{{- if include "gleaner.rolesSuffice" $ }}
{{- $own := dict "apiGroups" (list "") "resources" (list "namespaces") "resourceNames" (list .) "verbs" (list "get") }}
{{- $rules = print $rules "\n" (toYaml (list $own)) }}
{{- end }}
{{- include "gleaner.role" (dict "root" $ "namespace" . "rules" $rules) }}
{{- end }}

{{- if and .Values.tenantReports (not .Values.dryRun) }}
{{- $configMaps := dict "apiGroups" (list "") "resources" (list "configmaps") }}
{{- /* RBAC cannot limit create to a name. It can limit a list and a watch that select that name. */}}
{{- $rules := list (merge (dict "verbs" (list "create")) $configMaps) (merge (dict "verbs" (list "delete" "list" "patch" "watch") "resourceNames" (list "gleaner-report")) $configMaps) }}
{{- range $namespaces | default (list "") }}
{{- include "gleaner.role" (dict "root" $ "namespace" . "suffix" ":reports" "rules" (toYaml $rules)) }}
{{- end }}
{{- end }}

{{- if .Values.leaderElection.enabled }}
{{- $leases := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") }}
{{- /* RBAC cannot limit create to a name. */}}
{{- $rules := list (merge (dict "verbs" (list "create")) $leases) (merge (dict "verbs" (list "get" "update") "resourceNames" (list (include "gleaner.lease" .))) $leases) }}
{{- include "gleaner.role" (dict "root" $ "namespace" (include "gleaner.leaseNamespace" .) "suffix" ":lease" "rules" (toYaml $rules)) }}
{{- end }}
{{- end }}
