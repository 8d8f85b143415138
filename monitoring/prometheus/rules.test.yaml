# promtool test rules rules.test.yaml
rule_files: [rules.yaml]
tests:
  - name: A healthy service with a restart, a few refusals and a retried post is quiet
    interval: 1m
    input_series:
      - {series: 'up{job="aloof"}', values: 1x17 0 1x11}
      - {series: 'aloof_store_up{job="aloof"}', values: 1x18 0 1x10}
      - {series: 'aloof_store_rewinds_total{job="aloof"}', values: 2x17 0x12}
      - {series: 'aloof_request_duration_seconds_count{job="aloof"}', values: 0+1000x30}
      - {series: 'aloof_request_duration_seconds_bucket{job="aloof", route="/v1/metrics", le="2.5"}', values: 0+1000x30}
      - {series: 'aloof_request_duration_seconds_bucket{job="aloof", route="/v1/metrics", le="10.0"}', values: 0+1000x30}
      - {series: 'aloof_request_duration_seconds_bucket{job="aloof", route="/v1/metrics", le="+Inf"}', values: 0+1000x30}
      - {series: 'aloof_refusals_total{job="aloof", status="503"}', values: 0+5x30}
      - {series: 'aloof_refusals_total{job="aloof", status="422"}', values: 0+20x30}
      - {series: 'aloof_refusals_total{job="aloof", status="404"}', values: 0+200x30}
      - {series: 'aloof_batches_set_aside_total{job="aloof"}', values: 1x30}
      - {series: 'aloof_process_start_time_seconds{job="aloof"}', values: 0x30}
      - {series: 'aloof_deliveries_total{job="aloof", receiver="chat", result="failed"}', values: 0+1x30}
      - {series: 'aloof_deliveries_total{job="aloof", receiver="chat", result="delivered"}', values: 0+1x30}
      - {series: 'aloof_deliveries_given_up_total{job="aloof", receiver="chat"}', values: 0x30}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[10m])
        eval_time: 28m
        exp_samples: []

  - name: Each fault fires its alert
    interval: 1m
    input_series:
      - {series: 'up{job="aloof"}', values: 0x30}
      - {series: 'aloof_store_up{job="aloof"}', values: 0x30}
      - {series: 'aloof_store_rewinds_total{job="aloof"}', values: 0x20 1x9}
      - {series: 'aloof_request_duration_seconds_count{job="aloof"}', values: 0+1000x30}
      - {series: 'aloof_request_duration_seconds_bucket{job="aloof", route="/v1/streams/{name}/points", le="2.5"}', values: 0+900x30}
      - {series: 'aloof_request_duration_seconds_bucket{job="aloof", route="/v1/streams/{name}/points", le="10.0"}', values: 0+1000x30}
      - {series: 'aloof_request_duration_seconds_bucket{job="aloof", route="/v1/streams/{name}/points", le="+Inf"}', values: 0+1000x30}
      - {series: 'aloof_refusals_total{job="aloof", status="503"}', values: 0+20x30}
      - {series: 'aloof_refusals_total{job="aloof", status="422"}', values: 0+100x30}
      - {series: 'aloof_batches_set_aside_total{job="aloof"}', values: 0x20 1x9}
      - {series: 'aloof_deliveries_total{job="aloof", receiver="chat", result="failed"}', values: 0+1x30}
      - {series: 'aloof_deliveries_total{job="aloof", receiver="chat", result="delivered"}', values: 7x30}
      - {series: 'aloof_deliveries_given_up_total{job="aloof", receiver="chat"}', values: 0x20 3x9}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 28m
        exp_samples:
          - {labels: '{alertname="AloofDown"}', value: 1}
          - {labels: '{alertname="AloofStoreDown"}', value: 1}
          - {labels: '{alertname="AloofStoreLostData"}', value: 1}
          - {labels: '{alertname="AloofServerErrors"}', value: 1}
          - {labels: '{alertname="AloofRefusingRequests"}', value: 1}
          - {labels: '{alertname="AloofSlow"}', value: 1}
          - {labels: '{alertname="AloofBatchSetAside"}', value: 1}
          - {labels: '{alertname="AloofDeliveriesFailing"}', value: 1}
          - {labels: '{alertname="AloofDeliveriesGivenUp"}', value: 1}

  - name: A job with no target, and a batch set aside before the first scrape
    interval: 1m
    input_series:
      - {series: 'aloof_batches_set_aside_total{job="aloof"}', values: 1x10}
      - {series: 'aloof_process_start_time_seconds{job="aloof"}', values: 0x10}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="AloofDown"}', value: 1}
          - {labels: '{alertname="AloofBatchSetAside"}', value: 1}
