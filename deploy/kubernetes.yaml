# Two replicas before a kernel whose pods, in this namespace, are labelled app=memory-kernel.
# Push the Dockerfile's image to your registry and name it below. Then:
#   kubectl create configmap memwarden --from-file=gateway.toml
#   kubectl create secret generic memwarden --from-env-file=gateway.env
# gateway.toml needs server.listen = "0.0.0.0:8700", and a state.url on PostgreSQL.
apiVersion: apps/v1
kind: Deployment
metadata: { name: memwarden }
spec:
  replicas: 2
  selector:
    matchLabels: { app: memwarden }
  template:
    metadata:
      labels: { app: memwarden }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: gateway
          image: memwarden:0.1.0
          ports: [{ name: http, containerPort: 8700 }]
          envFrom: [{ secretRef: { name: memwarden } }]
          volumeMounts:
            - { name: settings, mountPath: /etc/memwarden, readOnly: true }
            - { name: tmp, mountPath: /tmp }
          lifecycle:
            # The Service still sends requests for a moment after a pod is told to stop.
            preStop: { sleep: { seconds: 5 } }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      volumes:
        - { name: settings, configMap: { name: memwarden } }
        - { name: tmp, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata: { name: memwarden }
spec:
  selector: { app: memwarden }
  ports: [{ name: http, port: 80, targetPort: http }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy  # policies add up, so no other may admit anyone to the kernel's pods
metadata: { name: only-memwarden-reaches-the-kernel }
spec:
  podSelector:
    matchLabels: { app: memory-kernel }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { app: memwarden }
