{{/* A StatefulSet's name and the hash of its revision must fit in a label together. */}}
{{- define "statecast.name" -}}
{{- $name := ternary .Release.Name (printf "%s-statecast" .Release.Name) (contains "statecast" .Release.Name) -}}
{{- if or (gt (len $name) 52) (not (regexMatch "^[a-z][a-z0-9-]*$" $name)) -}}
{{- fail (printf "%s cannot name a StatefulSet and a Service: give the release a name of up to 42 characters that begins with a letter and has no dot" $name) -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{- define "statecast.selector" -}}
app.kubernetes.io/name: statecast
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Another name, so that the workers' Service and disruption budget leave these pods out. */}}
{{- define "statecast.serveSelector" -}}
app.kubernetes.io/name: statecast-serve
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root, then any further labels. */}}
{{- define "statecast.metadata" -}}
{{- $root := first . -}}
name: {{ include "statecast.name" $root }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "statecast.selector" $root | nindent 2 }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
  helm.sh/chart: {{ printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_" }}
  {{- range $labels := rest . }}
  {{- range $key, $value := $labels }}
  {{ $key | quote }}: {{ $value | quote }}
  {{- end }}
  {{- end }}
{{- end }}

{{/* As statecast.metadata. */}}
{{- define "statecast.serveMetadata" -}}
{{- $metadata := include "statecast.metadata" . | fromYaml -}}
{{- $own := include "statecast.serveSelector" (first .) | fromYaml -}}
{{- mergeOverwrite $metadata (dict "name" (printf "%s-serve" $metadata.name) "labels" $own) | toYaml -}}
{{- end }}
