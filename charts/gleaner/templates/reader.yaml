{{- if .Values.releaseAccess.createRole }}
{{- $pods := list (dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "list")) }}
{{- /* A port-forward over a WebSocket starts with a GET, and one over SPDY with a POST. */}}
{{- $rules := dict .Release.Namespace (append $pods (dict "apiGroups" (list "") "resources" (list "pods/portforward") "verbs" (list "create" "get"))) }}
{{- if .Values.leaderElection.enabled }}
{{- $namespace := include "gleaner.leaseNamespace" . }}
{{- $lease := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") "resourceNames" (list (include "gleaner.lease" .)) "verbs" (list "get") }}
{{- $_ := set $rules $namespace (append (get $rules $namespace | default list) $lease) }}
{{- end }}
{{- range $namespace, $list := $rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ printf "%s-reader" (include "gleaner.fullname" $) | quote }}
  namespace: {{ quote $namespace }}
  labels: {{- include "gleaner.labels" (list $ nil) | nindent 4 }}
rules: {{- toYaml $list | nindent 2 }}
{{- end }}
{{- end }}
