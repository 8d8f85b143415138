apiVersion: v1
kind: Namespace
metadata:
  name: aloof
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted  # Enforcement looks only at pods. This also checks their templates.
