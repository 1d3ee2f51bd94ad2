{{- if .Values.dashboard.enabled -}}
{{- $metadata := include "statecast.metadata" (list . .Values.dashboard.labels) | fromYaml -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- set $metadata "name" (printf "%s-dashboard" $metadata.name) | toYaml | nindent 2 }}
data:
  statecast.json: | {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
