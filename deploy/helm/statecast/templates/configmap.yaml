{{- define "statecast.config" -}}
{{- mergeOverwrite (deepCopy .Values.config) (dict "model" (dict "path" (include "statecast.modelPath" .))) | toYaml -}}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "statecast.metadata" (list .) | nindent 2 }}
data:
  statecast.yaml: | {{- include "statecast.config" . | nindent 4 }}
