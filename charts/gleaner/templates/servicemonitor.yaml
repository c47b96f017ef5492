{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "gleaner.fullname" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "gleaner.labels" (list . .Values.serviceMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "gleaner.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ quote .Values.serviceMonitor.interval }}
      # Without this, Prometheus renames gleaner's namespace label to exported_namespace.
      honorLabels: true
      relabelings:
        - action: replace
          targetLabel: job
          replacement: {{ include "gleaner.job" . | replace "$" "$$" | quote }}
{{- end }}
