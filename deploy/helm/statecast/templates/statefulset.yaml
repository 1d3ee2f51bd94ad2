{{- $tag := .Values.image.tag | default (printf "%s%s" .Chart.AppVersion (ternary "-gpu" "" (eq .Values.config.model.device "gpu"))) -}}
# A StatefulSet for its pods' names alone: a worker needs no disk.
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "statecast.metadata" (list .) | nindent 2 }}
spec:
  {{- if not .Values.keda.enabled }}
  replicas: {{ .Values.replicaCount }}
  {{- end }}
  serviceName: {{ include "statecast.name" . }}
  # In order, the first worker would restore every partition only to hand most of them on.
  podManagementPolicy: Parallel
  # So that the group has settled before an update stops the next worker.
  minReadySeconds: 10
  selector:
    matchLabels: {{- include "statecast.selector" . | nindent 6 }}
  {{- with .Values.cacheClaim }}
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  volumeClaimTemplates:
    - metadata: {name: cache}
      spec: {{- merge (deepCopy .) (dict "accessModes" (list "ReadWriteOnce")) | toYaml | nindent 8 }}
  {{- end }}
  template:
    metadata:
      labels: {{- merge (include "statecast.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        checksum/config: {{ include "statecast.config" . | sha256sum | quote }}
        statecast/model-revision: {{ .Values.model.revision | toString | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ .Values.serviceAccount.name | default (include "statecast.name" .) | quote }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" "runtimeClassName" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "statecast.selector" . | nindent 20 }}
      {{- end }}
      {{- if has .Values.model.from (list "image" "objectStore") }}
      initContainers:
        - {{ include "statecast.modelContainer" . | indent 10 | trim }}
      {{- end }}
      containers:
        - name: worker
          image: {{ printf "%s:%s" .Values.image.repository $tag | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run, --config, /etc/statecast/statecast.yaml]
          env:
            # A pod that comes back under its name aborts its predecessor's open transaction at once.
            - name: STATECAST_KAFKA__INSTANCE_ID
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            {{- if .Values.cacheClaim }}
            - {name: NUMBA_CACHE_DIR, value: /cache}
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with .Values.envFrom }}
          envFrom: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: metrics, containerPort: {{ .Values.config.metrics.port }}}
          {{- range $probe, $path := dict "startup" "/healthz" "liveness" "/healthz" "readiness" "/readyz" }}
          {{ $probe }}Probe:
            httpGet: {path: {{ $path }}, port: metrics}
            {{- get $.Values.probes $probe | toYaml | nindent 12 }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/statecast, readOnly: true}
            {{- if ne .Values.model.from "pretrained" }}
            - {name: model, mountPath: /model, readOnly: true}
            {{- end }}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.cacheClaim }}
            - {name: cache, mountPath: /cache}
            {{- end }}
            {{- range $index, $secret := .Values.secrets }}
            - {name: secret-{{ $index }}, mountPath: /run/secrets/{{ $secret }}, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "statecast.name" . }}}
        {{- if ne .Values.model.from "pretrained" }}
        - name: model
          {{- include "statecast.modelVolume" . | nindent 10 }}
        {{- end }}
        # The home folder too. It outlives a crash, and so do the kernels compiled into it.
        - name: tmp
          emptyDir: {}
        {{- range $index, $secret := .Values.secrets }}
        - name: secret-{{ $index }}
          secret: {secretName: {{ quote $secret }}, defaultMode: 288}  # 0440
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
