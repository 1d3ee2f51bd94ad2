model: {}  # the pretrained network
kafka:
  bootstrap_servers: kafka:19092
metrics:
  host: 0.0.0.0
  sensors: [tank-3]
serve:
  host: 0.0.0.0
  allowed_hosts: [serve]  # as Prometheus calls it
watches:
  - {name: running-low, sensors: "tank-*", fields: [level], below: 55, within: 8h, quantile: 0.1}
  - {name: silent, silent_for: 3h}
