{{- if include "statecast.serves" . -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "statecast.serveMetadata" (list .) | nindent 2 }}
spec:
  replicas: {{ .Values.serve.replicaCount }}
  # The watches' gauges must not go missing during an update.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "statecast.serveSelector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "statecast.serveSelector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        checksum/config: {{ include "statecast.config" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "statecast.pod" . | nindent 6 }}
      containers:
        - name: serve
          {{- include "statecast.image" . | nindent 10 }}
          args: [serve, --config, /etc/statecast/statecast.yaml]
          {{- with .Values.env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: http, containerPort: {{ .Values.config.serve.port }}}
          {{- include "statecast.probes" (list . "http") | trim | nindent 10 }}
          resources: {{- toYaml .Values.serve.resources | nindent 12 }}
          volumeMounts: {{- include "statecast.mounts" . | nindent 12 }}
      volumes: {{- include "statecast.volumes" . | nindent 8 }}
{{- end }}
