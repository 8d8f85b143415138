apiVersion: 1
providers:
  - name: aloof
    folder: aloof
    type: file
    options:
      path: ${ALOOF_DASHBOARDS}
