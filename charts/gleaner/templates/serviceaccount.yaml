{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "gleaner.serviceAccount" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "gleaner.labels" (list . nil) | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- include "gleaner.strings" . | nindent 4 }}
  {{- end }}
{{- end }}
