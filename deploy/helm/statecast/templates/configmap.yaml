{{- define "statecast.config" -}}
{{- if eq .Values.model.from "pretrained" -}}
{{- toYaml .Values.config -}}
{{- else -}}
{{- range $key, $_ := omit .Values.config.model "device" -}}
{{- fail (printf "config.model.%s is for the pretrained network: remove it, or set model.from to pretrained" $key) -}}
{{- end -}}
{{- mergeOverwrite (deepCopy .Values.config) (dict "model" (dict "path" (include "statecast.modelPath" .))) | toYaml -}}
{{- end -}}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "statecast.metadata" (list .) | nindent 2 }}
data:
  statecast.yaml: | {{- include "statecast.config" . | nindent 4 }}
