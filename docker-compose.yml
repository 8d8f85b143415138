# sh docker/make-secrets.sh && docker compose up --build --detach
name: aloof

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}  # Rotates, unlike the default.

services:
  aloof:
    <<: *service
    build: .
    read_only: true
    tmpfs: [/tmp]
    mem_limit: 2g
    stop_grace_period: 60s
    environment:
      ALOOF_STORE: redis://:${REDIS_PASSWORD:?run sh docker/make-secrets.sh}@redis:6379/0
      ALOOF_API_KEYS: ${ADMIN_KEY:?run sh docker/make-secrets.sh},${SENDER_KEY:?run sh docker/make-secrets.sh}:read+write
      ALOOF_CONFIG: /etc/aloof/aloof.yaml
      ALOOF_ALERTMANAGER_URL: http://alertmanager:9093
      ALOOF_EXTERNAL_URL: http://127.0.0.1:8000
    volumes: ["./monitoring/compose/aloof.yaml:/etc/aloof/aloof.yaml:ro"]
    ports: ["127.0.0.1:8000:8000"]
    networks: [default, store]
    depends_on:
      redis: {condition: service_healthy}

  redis:
    <<: *service
    image: redis:7.4
    user: redis
    read_only: true
    mem_limit: 4g  # Above maxmemory, since commits can pass that and a rewrite of the file forks.
    stop_grace_period: 60s
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD}
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --save
      - ""
      - --maxmemory
      - 2560mb
      - --maxmemory-policy
      - noeviction
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: redis-cli ping | grep -q PONG
      interval: 5s
      start_period: 5m
    volumes: ["redis:/data"]
    networks: [store]

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    volumes:
      - ./monitoring/compose/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./monitoring/prometheus/rules.yaml:/etc/prometheus/rules.yaml:ro
      - prometheus:/prometheus
    secrets: [aloof_key]
    ports: ["127.0.0.1:9090:9090"]

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.28.1
    volumes:
      - ./monitoring/compose/alertmanager.yaml:/etc/alertmanager/alertmanager.yml:ro
      - alertmanager:/alertmanager
    ports: ["127.0.0.1:9093:9093"]

  grafana:
    <<: *service
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run sh docker/make-secrets.sh}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      PROMETHEUS_URL: http://prometheus:9090
      ALOOF_DASHBOARDS: /etc/grafana/dashboards
    volumes:
      - ./monitoring/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./monitoring/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./monitoring/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]

secrets:
  aloof_key: {environment: SENDER_KEY}

networks:
  store: {internal: true}

volumes:
  redis:
  prometheus:
  alertmanager:
  grafana:
