{{- with include "gleaner.files" . | trim }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "gleaner.fullname" $ | quote }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "gleaner.labels" (list $ nil) | nindent 4 }}
data: {{- . | nindent 2 }}
{{- end }}
