# docs/kubernetes.md explains these.

# Workers beyond the input's partition count sit idle. Not used with keda.enabled.
replicaCount: 1

# Build it from deploy/Dockerfile, and push it to a registry of yours.
image:
  repository: statecast
  tag: ""  # the chart's appVersion, with -gpu after it if config.model.device is gpu
  pullPolicy: IfNotPresent
imagePullSecrets: []

model:
  # Which of the three sections below applies: volume, image or objectStore. Or else `pretrained`, for the network in
  # the worker's image, with any settings under config.model.
  from: volume
  # Any text. A change restarts the workers, for a model that was replaced where it lies.
  revision: ""
  # `one`: the folder is the model. `several`: it holds a folder for each `path` in config.models, and the series that no
  # entry takes go to the pretrained network.
  holds: one
  volume:
    claimName: statecast-model
    # Any other source of a volume, in place of the claim, as in {csi: {driver: ...}}.
    source: {}
    # The model's folder in the volume.
    path: model
  image:
    # An image that holds the model's folder, and `cp`.
    reference: ""
    path: /model
    # Unless set, Always once model.revision is set, so that a tag that was pushed again is fetched again.
    pullPolicy: ""
  objectStore:
    # The model's folder as rclone names it, as in ":s3,provider=AWS,env_auth:bucket/models/v7".
    remote: ""
    # A Secret whose keys become rclone's environment.
    secretName: ""
    image: rclone/rclone:1.73.3
  # Of the init container that copies from an image or an object store.
  resources:
    requests: {cpu: 100m, memory: 64Mi}
    limits: {memory: 512Mi}

# The worker's config file: see docs/configuration.md. The chart sets model.path and kafka.instance_id.
config:
  model:
    device: cpu
  kafka:
    bootstrap_servers: kafka:9092
    group_id: statecast
  input:
    topic: readings
    start: earliest
  output:
    topic: forecasts
  limits:
    # Change resources and terminationGracePeriodSeconds with it.
    max_series: 100000
  metrics:
    host: 0.0.0.0  # "::" in an IPv6 cluster
    port: 9464
  serve:
    host: 0.0.0.0
    port: 9465

# Names of existing Secrets. Each key is the file /run/secrets/NAME/KEY, for config to refer to.
secrets: []
env: []
envFrom: []
extraVolumes: []
extraVolumeMounts: []

# For limits.max_series above, by "Memory" in docs/performance.md.
# A limit on CPU would only slow the start and the sweeps.
resources:
  requests: {cpu: "1", memory: 2Gi}
  limits: {memory: 3Gi}

# The spec of a claim for each pod, as in {resources: {requests: {storage: 1Gi}}}, for kernels that it compiles itself.
# That happens only on a processor that the image has none for. Kubernetes lets this be set at installation only.
cacheClaim: {}

# The page, the API and config.watches: see docs/serve.md. Its pods take the workers' image, secrets, env and placement.
serve:
  enabled: false
  replicaCount: 1
  # The limit holds 100,000 series.
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 1536Mi}
  # Off unless `host` is set. Without config.serve.token, whoever reaches the host sees every forecast.
  ingress:
    host: ""
    className: ""
    annotations: {}
    tlsSecretName: ""

# On SIGTERM a worker writes the state of every series that has changed. If that is cut short, the next one replays.
terminationGracePeriodSeconds: 120

# Neither startup nor liveness asks /readyz: a restart helps neither a long restore nor an outage of Kafka.
probes:
  startup: {periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 90}
  liveness: {periodSeconds: 15, timeoutSeconds: 10, failureThreshold: 4}
  readiness: {periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 3}

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}

serviceAccount:
  # An existing account. Unless set, the chart makes one with no rights.
  name: ""
  annotations: {}

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
# Unless set, the workers prefer different nodes.
affinity: {}
priorityClassName: ""
runtimeClassName: ""

# These two need the Prometheus Operator. `labels` are for its selectors.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}
  # Where your copy of docs/runbook.md can be read.
  runbookUrl: docs/runbook.md
  # Names of alerts to leave out.
  without: []

# A ConfigMap with the dashboard, for Grafana's sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

# Scaling on the group's lag. Needs KEDA.
keda:
  enabled: false
  minReplicas: 1
  maxReplicas: 8
  # The brokers as KEDA reaches them from its own namespace. Unless set, config.kafka.bootstrap_servers, with this
  # release's namespace after each host that has no dot.
  bootstrapServers: ""
  # Offsets of lag for each worker. Transaction markers can leave 1 on each partition for good.
  lagThreshold: 50000
  # A TriggerAuthentication with KEDA's own TLS and SASL settings, on a secured cluster.
  triggerAuthentication: ""
  # Whose lag counts. Unless set, the ordered topic where config switches the ordering stage on, and else the input.
  topics: []
