apiVersion: v1
kind: Service
metadata: {{- include "statecast.metadata" (list .) | nindent 2 }}
spec:
  clusterIP: None
  # A worker that is not ready is the one whose metrics are wanted.
  publishNotReadyAddresses: true
  selector: {{- include "statecast.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ .Values.config.metrics.port }}, targetPort: metrics}
