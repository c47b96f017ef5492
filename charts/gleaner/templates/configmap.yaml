apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "gleaner.configMap" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "gleaner.labels" (list . nil) | nindent 4 }}
data:
  values.yaml: | {{- include "gleaner.config" . | nindent 4 }}
