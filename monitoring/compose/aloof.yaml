# See docs/config-file.md.
streams:
  prometheus: {max_entities: 10000}  # What Redis's maxmemory has room for.
gauges:
  streams: [prometheus]  # For Grafana's charts of scores.
