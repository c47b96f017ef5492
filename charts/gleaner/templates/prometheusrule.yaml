{{- if .Values.prometheusRule.enabled }}
{{- $job := printf "job=%q" (include "gleaner.job" .) }}
{{- $spec := .Files.Get "files/alerts.yaml" | fromYaml }}
{{- range (first $spec.groups).rules }}
{{- $_ := set . "expr" (replace "job=\"gleaner\"" $job .expr) }}
{{- $rule := . }}
{{- /* A value that is missing, as after an upgrade with --reuse-values, leaves the file's own number. */}}
{{- range $key, $number := pick $.Values.prometheusRule "unusualFloor" "unusualFactor" }}
{{- $_ := set $rule "expr" (regexReplaceAllLiteral (printf "[0-9]+ # %s" $key) $rule.expr (toString (int64 $number))) }}
{{- end }}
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
