# See docs/config-file.md.
gauges:
  streams: [prometheus]  # For Grafana's charts of scores.
