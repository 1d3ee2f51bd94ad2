{{- if include "statecast.serves" . -}}
apiVersion: v1
kind: Service
metadata: {{- include "statecast.serveMetadata" (list .) | nindent 2 }}
spec:
  selector: {{- include "statecast.serveSelector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.config.serve.port }}, targetPort: http}
{{- end }}
