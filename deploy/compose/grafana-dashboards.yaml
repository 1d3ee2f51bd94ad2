apiVersion: 1
providers:
  - name: statecast
    type: file
    options: {path: /etc/grafana/dashboards}
