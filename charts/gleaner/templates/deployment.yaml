{{- include "gleaner.validate" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "gleaner.fullname" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "gleaner.labels" (list . nil) | nindent 4 }}
spec:
  replicas: {{ int .Values.replicaCount }}
  # A rolling update would deadlock: the new Pod needs the store's volume, which the old Pod keeps until the new Pod is ready.
  strategy:
    type: Recreate
  selector:
    matchLabels: {{- include "gleaner.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "gleaner.labels" (list . .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- include "gleaner.strings" . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "gleaner.serviceAccount" . | quote }}
      {{- include "gleaner.podSettings" . | trim | nindent 6 }}
      containers:
        - name: gleaner
          image: {{ include "gleaner.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            {{- include "gleaner.args" . | trim | nindent 12 }}
          env:
            # This variable sets the default of --store, so that commands run with kubectl exec find the daemon's store.
            - name: XDG_CACHE_HOME
              value: {{ quote .Values.persistence.mountPath }}
            {{- if .Values.archive }}
            - name: TMPDIR
              value: /var/spool/gleaner
            {{- with .Values.archiveEndpoint }}
            - name: AWS_ENDPOINT_URL
              value: {{ trim . | quote }}
            {{- end }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- if and .Values.archive .Values.archiveSecret }}
          envFrom:
            - secretRef:
                name: {{ trim .Values.archiveSecret | quote }}
          {{- end }}
          ports:
            - name: metrics
              containerPort: {{ int .Values.port }}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: store
              mountPath: {{ quote .Values.persistence.mountPath }}
            {{- if .Values.archive }}
            - name: gleaner-spool
              mountPath: /var/spool/gleaner
            {{- end }}
            - name: gleaner-config
              mountPath: /etc/gleaner-config
              readOnly: true
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: store
          {{- if .Values.persistence.enabled }}
          persistentVolumeClaim:
            claimName: {{ .Values.persistence.existingClaim | default (include "gleaner.fullname" .) | quote }}
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- if .Values.archive }}
        # Each log passes through a temporary file on its way to the archive.
        - name: gleaner-spool
          emptyDir: {}
        {{- end }}
        - name: gleaner-config
          configMap:
            name: {{ include "gleaner.configMap" . | quote }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
