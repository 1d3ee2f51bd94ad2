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
        checksum/config: {{ include "statecast.workerConfig" . | sha256sum | quote }}
        statecast/model-revision: {{ .Values.model.revision | toString | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "statecast.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      {{- with .Values.runtimeClassName }}
      runtimeClassName: {{ quote . }}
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
          {{- include "statecast.image" . | nindent 10 }}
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
          ports:
            - {name: metrics, containerPort: {{ .Values.config.metrics.port }}}
          {{- include "statecast.probes" (list . "metrics") | trim | nindent 10 }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            {{- include "statecast.mounts" . | nindent 12 }}
            {{- if ne .Values.model.from "pretrained" }}
            - {name: model, mountPath: /model, readOnly: true}
            {{- end }}
            {{- if .Values.cacheClaim }}
            - {name: cache, mountPath: /cache}
            {{- end }}
      volumes:
        {{- include "statecast.volumes" . | nindent 8 }}
        {{- if ne .Values.model.from "pretrained" }}
        - name: model
          {{- include "statecast.modelVolume" . | nindent 10 }}
        {{- end }}
