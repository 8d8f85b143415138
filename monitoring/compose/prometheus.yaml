global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [rules.yaml]
alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: aloof
    authorization: {credentials_file: /run/secrets/aloof_key}
    static_configs:
      - targets: ["aloof:8000"]
  # Something to watch until you add jobs of your own.
  - job_name: example
    static_configs:
      - targets: ["prometheus:9090", "alertmanager:9093"]
    metric_relabel_configs:
      - {source_labels: [__name__], regex: process_cpu_seconds_total|process_resident_memory_bytes, action: keep}

remote_write:
  - url: http://aloof:8000/api/v1/write
    authorization: {credentials_file: /run/secrets/aloof_key}
    write_relabel_configs:
      # These change with what aloof is sent and what it finds, so scoring them would feed on itself.
      - {source_labels: [job], regex: aloof, action: drop}
      - {source_labels: [__name__], regex: "ALERTS.*|prometheus_remote_storage_.*", action: drop}
      # Prometheus's notes on each scrape.
      - {source_labels: [__name__], regex: "up|scrape_.*", action: drop}
