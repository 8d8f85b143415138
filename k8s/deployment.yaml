apiVersion: apps/v1
kind: Deployment
metadata:
  name: aloof
  labels: {app.kubernetes.io/name: aloof}
spec:
  # The autoscaler sets `replicas`. A number here would undo its work at each apply.
  selector:
    matchLabels: {app.kubernetes.io/name: aloof}
  minReadySeconds: 5
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: aloof}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # The Service would set ALOOF_PORT to a URL.
      terminationGracePeriodSeconds: 70  # The drain, 25 s for requests, and the checkpoints.
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: aloof}
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: aloof}
      containers:
        - name: aloof
          image: aloof
          ports:
            - {name: http, containerPort: 8000}
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: aloof, key: REDIS_PASSWORD}
            - name: ADMIN_KEY
              valueFrom:
                secretKeyRef: {name: aloof, key: ADMIN_KEY}
            - name: SENDER_KEY
              valueFrom:
                secretKeyRef: {name: aloof, key: SENDER_KEY}
            - {name: ALOOF_STORE, value: "redis://:$(REDIS_PASSWORD)@redis:6379/0"}
            - {name: ALOOF_API_KEYS, value: "$(ADMIN_KEY),$(SENDER_KEY):read+write"}
            - {name: ALOOF_CONFIG, value: /etc/aloof/aloof.yaml}
            - {name: ALOOF_DRAIN_SECONDS, value: "10"}  # Until every proxy has heard that the pod is going.
          resources:
            # Room for 10,000 series in one pod. The memory budget follows the limit.
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/aloof, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: aloof}
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
