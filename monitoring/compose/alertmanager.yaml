# Alerts show at http://127.0.0.1:9093. To be told of them, give the receiver a slack_configs, email_configs or the like.
route:
  receiver: operators
  group_by: [alertname, aloof_stream]
receivers:
  - name: operators
