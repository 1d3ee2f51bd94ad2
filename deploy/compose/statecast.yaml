model: {}  # the pretrained network
kafka:
  bootstrap_servers: kafka:19092
metrics:
  host: 0.0.0.0
  sensors: [tank-3]
