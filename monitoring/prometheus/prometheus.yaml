global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [rules.yaml]
scrape_configs:
  - job_name: aloof
    static_configs:
      - targets: ["127.0.0.1:8000"]
