{{/* What the pods of the workers and of `serve` share. */}}

{{- define "statecast.image" -}}
{{- $tag := .Values.image.tag | default (printf "%s%s" .Chart.AppVersion (ternary "-gpu" "" (eq .Values.config.model.device "gpu"))) -}}
image: {{ printf "%s:%s" .Values.image.repository $tag | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- with .Values.envFrom }}
envFrom: {{- toYaml . | nindent 2 }}
{{- end }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext: {{- toYaml .Values.securityContext | nindent 2 }}
{{- end }}

{{- define "statecast.pod" -}}
serviceAccountName: {{ .Values.serviceAccount.name | default (include "statecast.name" .) | quote }}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $.Values $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes the root, then the port's name. */}}
{{- define "statecast.probes" -}}
{{- range $probe, $path := dict "startup" "/healthz" "liveness" "/healthz" "readiness" "/readyz" }}
{{ $probe }}Probe:
  httpGet: {path: {{ $path }}, port: {{ last $ }}}
  {{- get (first $).Values.probes $probe | toYaml | nindent 2 }}
{{- end }}
{{- end }}

{{- define "statecast.mounts" -}}
- {name: config, mountPath: /etc/statecast, readOnly: true}
- {name: tmp, mountPath: /tmp}
{{- range $index, $secret := .Values.secrets }}
- {name: secret-{{ $index }}, mountPath: /run/secrets/{{ $secret }}, readOnly: true}
{{- end }}
{{- with .Values.extraVolumeMounts }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "statecast.volumes" -}}
- name: config
  configMap: {name: {{ include "statecast.name" . }}}
- name: tmp  # the home folder too
  emptyDir: {}
{{- range $index, $secret := .Values.secrets }}
- name: secret-{{ $index }}
  secret: {secretName: {{ quote $secret }}, defaultMode: 288}  # 0440
{{- end }}
{{- with .Values.extraVolumes }}
{{ toYaml . }}
{{- end }}
{{- end }}
