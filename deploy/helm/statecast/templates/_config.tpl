{{/* The config file of the workers and of `serve`. */}}
{{- define "statecast.config" -}}
{{- $config := deepCopy .Values.config -}}
{{- $fetches := ne .Values.model.from "pretrained" -}}
{{- $several := and $fetches (eq (toString .Values.model.holds) "several") -}}
{{- if and $fetches (not $several) -}}
  {{- range $key, $_ := omit $config.model "device" "hold" "inputs" -}}
    {{- fail (printf "config.model.%s is for the pretrained network: remove it, or set model.from to pretrained" $key) -}}
  {{- end -}}
  {{- $_ := set $config.model "path" (include "statecast.modelPath" .) -}}
{{- end -}}
{{- range $entry := $config.models -}}
  {{- if and $entry.path (not (hasPrefix "/" (toString $entry.path))) -}}
    {{- if not $several -}}
      {{- fail (printf "config.models has the path %v: set model.from to where the folders are, and model.holds to several" $entry.path) -}}
    {{- end -}}
    {{- $_ := set $entry "path" (printf "%s/%v" (include "statecast.modelPath" $) $entry.path | clean) -}}
  {{- end -}}
{{- end -}}
{{- if include "statecast.serves" . -}}
  {{- $name := printf "%s-serve" (include "statecast.name" .) -}}
  {{- $local := printf "%s.%s" $name .Release.Namespace -}}
  {{- $given := join "," ($config.serve.allowed_hosts | default list) | splitList "," -}}
  {{- $hosts := list $name $local (printf "%s.svc" $local) (printf "%s.svc.cluster.local" $local) .Values.serve.ingress.host -}}
  {{- $_ := set $config.serve "allowed_hosts" (concat $given $hosts | compact) -}}
{{- else if not (omit ($config.serve | default dict) "host" "port") -}}
  {{- /* So that an image of version 0.1.0 still reads it. */ -}}
  {{- $_ := unset $config "serve" -}}
{{- end -}}
{{- toYaml $config -}}
{{- end }}

{{/* The part of it that a worker acts on. */}}
{{- define "statecast.workerConfig" -}}
{{- $config := include "statecast.config" . | fromYaml -}}
{{- $own := omit $config "serve" "watches" -}}
{{- with ($config.serve | default dict).latest_topic -}}
  {{- $_ := set $own "serve" (dict "latest_topic" .) -}}
{{- end -}}
{{- toYaml $own -}}
{{- end }}

{{/* Empty if not. Values that `helm upgrade --reuse-values` kept may lack the section. */}}
{{- define "statecast.serves" -}}
{{- if (.Values.serve | default dict).enabled }}yes{{ end -}}
{{- end }}

{{/* What the forecasters read, with commas. */}}
{{- define "statecast.forecastTopics" -}}
{{- $config := .Values.config -}}
{{- $ordered := or $config.input.rekey $config.input.lateness -}}
{{- range $entry := append ($config.models | default list) $config.model -}}
  {{- $ordered = or $ordered $entry.hold $entry.inputs -}}
{{- end -}}
{{- if $ordered -}}
  {{- ($config.checkpoint | default dict).topic | default (printf "%s-state" $config.kafka.group_id) | trimSuffix "-state" }}-ordered
{{- else -}}
  {{- join "," $config.input.topic | nospace -}}
{{- end -}}
{{- end }}
