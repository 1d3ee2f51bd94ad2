# docker compose -f deploy/compose.yaml up --build
# Then the page is at http://127.0.0.1:9465, the dashboard at port 3000, and the alerts at 9090.
name: statecast

x-statecast: &statecast
  image: statecast:compose
  # Nobody publishes an image of this name, so one that could be pulled would be a stranger's.
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]
  volumes:
    - data:/data
    - ./compose:/etc/statecast:ro

services:
  kafka:
    # Not 4.3.0, 4.3.1 or 4.4.0: see "Hanging transactions" in docs/guarantees.md.
    image: apache/kafka:4.2.2
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 30s
      retries: 10

  sensors:
    <<: *statecast
    restart: unless-stopped
    entrypoint: [python, /etc/statecast/sensors.py]
    command: [--config, /etc/statecast/statecast.yaml, --plant, "${PLANT:-usual}"]
    # The worker's service builds the image.
    depends_on:
      kafka: {condition: service_healthy}
      worker: {condition: service_started}

  worker:
    <<: *statecast
    build: {context: .., dockerfile: deploy/Dockerfile, target: slim}
    restart: unless-stopped
    stop_grace_period: 30s
    depends_on:
      kafka: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9464/readyz')"]
      interval: 10s
      start_period: 2m

  serve:
    <<: *statecast
    restart: unless-stopped
    command: [serve, --config, /etc/statecast/statecast.yaml]
    ports: ["127.0.0.1:9465:9465"]
    depends_on:
      worker: {condition: service_started}

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./compose/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./helm/statecast/files/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.1
    restart: unless-stopped
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/statecast.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./compose/grafana-datasources.yaml:/etc/grafana/provisioning/datasources/statecast.yaml:ro
      - ./compose/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/statecast.yaml:ro
      - ./helm/statecast/files/dashboard.json:/etc/grafana/dashboards/statecast.json:ro

volumes:
  data:
  kafka:
  prometheus:
