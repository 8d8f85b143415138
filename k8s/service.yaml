apiVersion: v1
kind: Service
metadata:
  name: aloof
  labels: {app.kubernetes.io/name: aloof}
spec:
  selector: {app.kubernetes.io/name: aloof}
  ports:
    - {name: http, port: 8000, targetPort: http}
