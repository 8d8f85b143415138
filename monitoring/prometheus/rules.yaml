# Alerts on aloof itself. They expect the scrape job to be named aloof.
groups:
  - name: aloof
    rules:
      - alert: AloofDown
        expr: up{job="aloof"} == 0 or absent(up{job="aloof"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: aloof cannot be scraped. Check that it runs.
      - alert: AloofStoreDown
        expr: aloof_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: aloof cannot use its store, and refuses points. Its log has the reason.
      - alert: AloofStoreLostData
        expr: sum by (job) (increase(aloof_store_rewinds_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: The store lost its newest entries, as in a failover. The log names the streams.
      - alert: AloofServerErrors
        expr: >-
          sum by (job, instance) (rate(aloof_refusals_total{status=~"5.."}[5m]))
          / sum by (job, instance) (rate(aloof_request_duration_seconds_count[5m])) > 0.01
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of requests fail. Look in the log for overload or a fault.
      - alert: AloofRefusingRequests
        expr: >-
          sum by (job, instance) (rate(aloof_refusals_total{status=~"4..", status!="404"}[5m]))
          / sum by (job, instance) (rate(aloof_request_duration_seconds_count[5m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of requests are refused. The replies tell the sender why.
      - alert: AloofSlow
        expr: >-
          histogram_quantile(0.99, sum by (job, instance, le) (rate(aloof_request_duration_seconds_bucket{
          route=~"/v1/streams/.name./points|/api/v[12]/write|/v1/metrics"}[5m]))) > 2.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of writes take more than 2.5 s. Compare the engine's latency with the store's.
      - alert: AloofBatchSetAside
        # After a crash the count can be 1 at the first scrape, which is no increase.
        expr: >-
          increase(aloof_batches_set_aside_total[15m]) > 0
          or (aloof_batches_set_aside_total > 0 and time() - aloof_process_start_time_seconds < 900)
        labels: {severity: warning}
        annotations:
          summary: A batch kept crashing the scorer, and its points do not count. The log names it.
      - alert: AloofDeliveriesFailing
        # Retries are up to 5 minutes apart.
        expr: >-
          sum by (job, receiver) (increase(aloof_deliveries_total{result="failed"}[10m])) > 0
          unless sum by (job, receiver) (increase(aloof_deliveries_total{result="delivered"}[10m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Receiver {{ $labels.receiver }} accepts no alerts. The log has the reason.
      - alert: AloofDeliveriesGivenUp
        expr: increase(aloof_deliveries_given_up_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Receiver {{ $labels.receiver }} will never hear of some incidents. See the aloof.delivery.given_up events.
