{{- if and .Values.persistence.enabled (not .Values.persistence.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "gleaner.fullname" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "gleaner.labels" (list . nil) | nindent 4 }}
  {{- with .Values.persistence.annotations }}
  annotations: {{- include "gleaner.strings" . | nindent 4 }}
  {{- end }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ ternary "" . (eq . "-") | quote }}
  {{- end }}
  resources:
    requests:
      storage: {{ quote .Values.persistence.size }}
{{- end }}
