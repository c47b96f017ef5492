{{/* Renders the part of a Pod's spec that the daemon and the check before an upgrade share. */}}
{{- define "gleaner.podSettings" -}}
# Service links add environment variables for each Service. Many leaked Services would overflow the container's environment.
enableServiceLinks: false
{{- range $field := list "imagePullSecrets" "priorityClassName" "tolerations" "affinity" "topologySpreadConstraints" }}
{{- with get $.Values $field }}
{{ $field }}: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.nodeSelector }}
nodeSelector: {{- include "gleaner.strings" . | nindent 2 }}
{{- end }}
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- end -}}
