{{/* However it gets there, the worker finds a model's folder in the volume at /model. */}}

{{- define "statecast.modelPath" -}}
{{- if eq .Values.model.from "volume" }}{{ printf "/model/%s" .Values.model.volume.path | clean }}{{ else }}/model{{ end -}}
{{- end }}

{{- define "statecast.modelVolume" -}}
{{- if ne .Values.model.from "volume" -}}
emptyDir: {}
{{- else if .Values.model.volume.source -}}
{{ toYaml .Values.model.volume.source }}
{{- else -}}
persistentVolumeClaim:
  claimName: {{ required "model.from is volume: set model.volume.claimName" .Values.model.volume.claimName | quote }}
  readOnly: true
{{- end }}
{{- end }}

{{- define "statecast.modelContainer" -}}
name: model
{{- if eq .Values.model.from "image" }}
{{- with .Values.model.image }}
image: {{ required "model.from is image: set model.image.reference" .reference | quote }}
{{- /* A node keeps the image that it has under a tag, and would serve the old model again. A digest cannot change. */}}
{{- $replaced := and (toString $.Values.model.revision) (not (contains "@" .reference)) }}
{{- with .pullPolicy | default (ternary "Always" "" (not (empty $replaced))) }}
imagePullPolicy: {{ . }}
{{- end }}
command: [cp, -RL, {{ printf "%s/." (clean .path) | quote }}, /fetched]
{{- end }}
{{- else }}
{{- with .Values.model.objectStore }}
image: {{ .image | quote }}
command: [rclone, sync, --config=, --, {{ required "model.from is objectStore: set model.objectStore.remote" .remote | quote }}, /fetched]
env:
  - {name: HOME, value: /tmp}
{{- with .secretName }}
envFrom:
  - secretRef: {name: {{ quote . }}}
{{- end }}
{{- end }}
{{- end }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext: {{- toYaml .Values.securityContext | nindent 2 }}
resources: {{- toYaml .Values.model.resources | nindent 2 }}
volumeMounts:
  - {name: model, mountPath: /fetched}
  - {name: tmp, mountPath: /tmp}
{{- end }}
