{{- if .Values.configCheck.enabled }}
{{- $name := printf "%s-check" (include "gleaner.fullname" . | trunc 57 | trimSuffix "-" | trimSuffix ".") }}
{{- /* With the release's own name in its labels, the Pod would be taken for a replica. */}}
{{- $labels := set (include "gleaner.labels" (list . .Values.podLabels) | fromYaml) "app.kubernetes.io/name" "gleaner-check" }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ quote $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade,pre-rollback
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
data:
  values.yaml: | {{- include "gleaner.config" . | nindent 4 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ quote $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade,pre-rollback
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 240
  # This removes the Job if Helm was interrupted.
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      # A service mesh's sidecar would never exit, and so the Job would never finish.
      labels: {{- toYaml (merge (dict "sidecar.istio.io/inject" "false" "kuma.io/sidecar-injection" "disabled") $labels) | nindent 8 }}
      annotations:
        linkerd.io/inject: disabled
        consul.hashicorp.com/connect-inject: "false"
        appmesh.k8s.aws/sidecarInjectorWebhook: disabled
    spec:
      restartPolicy: Never
      # The check sends no request. It uses a ServiceAccount of your own only for that account's pull secrets.
      automountServiceAccountToken: false
      {{- if not .Values.serviceAccount.create }}
      serviceAccountName: {{ include "gleaner.serviceAccount" . | quote }}
      {{- end }}
      {{- include "gleaner.podSettings" . | trim | nindent 6 }}
      {{- /* The extra volumes may hold a file that extraArgs names. Otherwise they are left out, because one may be in use by the old Pod. */}}
      {{- $needsExtras := regexMatch "--kind-file" (toJson .Values.extraArgs) }}
      {{- $mounts := ternary .Values.extraVolumeMounts list $needsExtras | default list }}
      {{- $volumes := ternary .Values.extraVolumes list $needsExtras | default list }}
      {{- $mounts = append $mounts (dict "name" "gleaner-config" "mountPath" "/etc/gleaner-config" "readOnly" true) }}
      {{- $volumes = append $volumes (dict "name" "gleaner-config" "configMap" (dict "name" $name)) }}
      containers:
        - name: check
          image: {{ include "gleaner.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - check
            {{- include "gleaner.args" . | trim | nindent 12 }}
          resources: {requests: {cpu: 10m, memory: 32Mi}, limits: {cpu: "1", memory: 256Mi}}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts: {{ toJson $mounts }}
      volumes: {{ toJson $volumes }}
{{- end }}
