{{- if and .Values.persistence.enabled (not .Values.persistence.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "gleaner.fullname" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "gleaner.labels" (list . nil) | nindent 4 }}
  {{- $annotations := deepCopy (.Values.persistence.annotations | default dict) }}
  {{- $archive := trim (.Values.archive | default "") }}
  {{- /* An archive holds the only copy of what gleaner has deleted, so it must outlive the release. */}}
  {{- if and (regexMatch "^(?i)file:" $archive) (hasPrefix (printf "%s/" (clean .Values.persistence.mountPath)) (printf "%s/" (clean (urlParse $archive).path))) }}
  {{- $_ := set $annotations "helm.sh/resource-policy" "keep" }}
  {{- end }}
  {{- with $annotations }}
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
