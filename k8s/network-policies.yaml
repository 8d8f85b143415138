apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-by-default
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
# Replicas reach each other only through Redis.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: aloof
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: aloof}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {aloof-access: "true"}
      ports:
        - {port: 8000}
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: redis}
      ports:
        - {port: 6379}
    # DNS, wherever the cluster runs it: a cache on the node matches no selector.
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
    # Receivers in the cluster, such as Alertmanager.
    - to:
        - namespaceSelector:
            matchLabels: {aloof-access: "true"}
    # Receivers on the internet, such as Slack.
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
      ports:
        - {port: 443}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: redis
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: redis}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: aloof}
      ports:
        - {port: 6379}
