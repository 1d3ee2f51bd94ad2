global:
  scrape_interval: 5s
  evaluation_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  # The alerts select these jobs by their names.
  - job_name: statecast
    # By DNS, so that `--scale worker=2` shows both.
    dns_sd_configs:
      - {names: [worker], type: A, port: 9464, refresh_interval: 5s}
  - job_name: statecast-serve
    static_configs:
      - targets: ["serve:9465"]
