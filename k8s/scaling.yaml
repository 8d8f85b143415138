apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: aloof
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: aloof}
  minReplicas: 3
  maxReplicas: 4  # A telemetry stream has four shards by default. Raise both together.
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
  behavior:
    # Each change makes pods restore windows from Redis, which itself takes CPU.
    scaleUp:
      stabilizationWindowSeconds: 120
    scaleDown:
      stabilizationWindowSeconds: 900
      policies:
        - {type: Pods, value: 1, periodSeconds: 300}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: aloof
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow  # While Redis is down no pod is ready, which must not block a node's drain.
  selector:
    matchLabels: {app.kubernetes.io/name: aloof}
