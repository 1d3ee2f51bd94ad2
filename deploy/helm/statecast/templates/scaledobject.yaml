{{- if .Values.keda.enabled -}}
{{- $kafka := .Values.config.kafka -}}
{{- if gt (int .Values.keda.minReplicas) (int .Values.keda.maxReplicas) -}}
{{- fail "keda.minReplicas is above keda.maxReplicas: lower it" -}}
{{- end -}}
{{- if and (or $kafka.tls $kafka.sasl (ne ($kafka.security_protocol | default "PLAINTEXT") "PLAINTEXT")) (not .Values.keda.triggerAuthentication) -}}
{{- fail "KEDA connects to Kafka by itself, and this cluster is secured: set keda.triggerAuthentication" -}}
{{- end -}}
{{- /* KEDA looks names up in its own namespace, where a Service's short name leads nowhere. */ -}}
{{- $servers := list -}}
{{- range $server := join "," $kafka.bootstrap_servers | nospace | splitList "," -}}
  {{- if and (regexMatch `^(localhost|127\.[0-9.]+|\[::1\])(:[0-9]+)?$` $server) (not $.Values.keda.bootstrapServers) -}}
    {{- fail (printf "KEDA runs in a pod of its own, and cannot reach Kafka at %s: set keda.bootstrapServers" $server) -}}
  {{- end -}}
  {{- $servers = append $servers (regexReplaceAll `^([\w-]+)(:[0-9]+)?$` $server (printf "${1}.%s.svc${2}" $.Release.Namespace)) -}}
{{- end -}}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- include "statecast.metadata" (list .) | nindent 2 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: StatefulSet
    name: {{ include "statecast.name" . }}
  minReplicaCount: {{ .Values.keda.minReplicas }}
  maxReplicaCount: {{ .Values.keda.maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      # Each change moves partitions, and their restore adds lag of its own, which must not cause the next change.
      behavior:
        scaleUp:
          stabilizationWindowSeconds: 180
          policies: [{type: Percent, value: 100, periodSeconds: 300}]
        scaleDown:
          stabilizationWindowSeconds: 1800
          policies: [{type: Pods, value: 1, periodSeconds: 600}]
  triggers:
    {{- range $topic := .Values.keda.topics | default (include "statecast.forecastTopics" . | splitList ",") }}
    - type: kafka
      metadata:
        bootstrapServers: {{ $.Values.keda.bootstrapServers | default (join "," $servers) | nospace | quote }}
        consumerGroup: {{ $kafka.group_id | quote }}
        topic: {{ quote $topic }}
        offsetResetPolicy: {{ $.Values.config.input.start }}
        lagThreshold: {{ $.Values.keda.lagThreshold | int64 | quote }}
        # No more workers than the topic has partitions.
        allowIdleConsumers: "false"
        # KEDA's default is 1.0.0, and Kafka 4 has dropped some of the protocol before 2.1.
        version: 2.5.0
      {{- with $.Values.keda.triggerAuthentication }}
      authenticationRef: {name: {{ quote . }}}
      {{- end }}
    {{- end }}
{{- end }}
