apiVersion: v1
kind: Service
metadata:
  name: {{ include "gleaner.service" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "gleaner.labels" (list . nil) | nindent 4 }}
spec:
  selector: {{- include "gleaner.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: {{ int .Values.port }}
      targetPort: metrics
