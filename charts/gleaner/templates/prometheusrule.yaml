{{- if .Values.prometheusRule.enabled }}
{{- $job := printf "job=%q" (include "gleaner.job" .) }}
{{- $spec := .Files.Get "files/alerts.yaml" | fromYaml }}
{{- range (first $spec.groups).rules }}
{{- $_ := set . "expr" (replace "job=\"gleaner\"" $job .expr) }}
{{- $_ := set .annotations "runbook_url" (printf "%s#%s" $.Values.prometheusRule.runbookURL (lower .alert)) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "gleaner.fullname" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "gleaner.labels" (list . .Values.prometheusRule.labels) | nindent 4 }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
