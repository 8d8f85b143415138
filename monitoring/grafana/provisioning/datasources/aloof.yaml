apiVersion: 1
datasources:
  - name: Prometheus for aloof
    uid: aloof-prometheus
    type: prometheus
    access: proxy
    url: ${PROMETHEUS_URL}
    jsonData:
      timeInterval: 15s  # The scrape interval.
