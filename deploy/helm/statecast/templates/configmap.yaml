apiVersion: v1
kind: ConfigMap
metadata: {{- include "statecast.metadata" (list .) | nindent 2 }}
data:
  statecast.yaml: | {{- include "statecast.config" . | nindent 4 }}
