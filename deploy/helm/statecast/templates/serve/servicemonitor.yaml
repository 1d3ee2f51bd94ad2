{{- if and (include "statecast.serves" .) .Values.serviceMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "statecast.serveMetadata" (list . .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "statecast.serveSelector" . | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ .Values.serviceMonitor.interval }}
      {{- with .Values.config.serve.token }}
      {{- if not (regexMatch "^/run/secrets/[^/]+/[^/]+$" .file) }}
      {{- fail "Prometheus needs the token too: put it in one of `secrets`, and set config.serve.token.file to /run/secrets/NAME/KEY" }}
      {{- end }}
      authorization:
        credentials: {name: {{ dir .file | base | quote }}, key: {{ base .file | quote }}}
      {{- end }}
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_name], targetLabel: instance}
{{- end }}
