# statecast run --config deploy/statecast.yaml
# The values are the defaults. docs/configuration.md lists every key.
model:
  # path: ../model   # relative to this file. Without it, the pretrained network
  device: auto
kafka:
  bootstrap_servers: 127.0.0.1:9092
  group_id: statecast
input:
  topic: readings
  start: earliest
output:
  topic: forecasts
checkpoint:
  interval: 60s
metrics:
  host: 127.0.0.1   # 0.0.0.0 in a container, so that probes and Prometheus reach it
  port: 9464
serve:
  host: 127.0.0.1
  port: 9465
