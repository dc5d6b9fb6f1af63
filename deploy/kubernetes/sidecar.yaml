# Headgate in front of an application, in the same pod. Editing the ConfigMap reloads the policy.
# The Secret "headgate" holds REDIS_URL, STORE_SECRET and HEADGATE_ADMIN_TOKEN.
apiVersion: v1
kind: ConfigMap
metadata:
  name: headgate
data:
  headgate.yaml: |
    listen: 0.0.0.0:8080
    upstream: http://127.0.0.1:3000
    store:
      url: ${REDIS_URL}
      secret: ${STORE_SECRET}
    instances: 3
    trustProxy: private # Narrow this to your ingress.
    monitor:
      listen: 0.0.0.0:9429
    rules:
      - { name: api, limits: 100/min }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  replicas: 3
  selector:
    matchLabels: { app: app }
  template:
    metadata:
      labels: { app: app }
    spec:
      containers:
        - name: app
          image: your-app # It should listen on 127.0.0.1:3000, so that nothing goes around Headgate.
        - name: headgate
          image: headgate # Built from deploy/docker/Dockerfile.
          args: [serve, /etc/headgate/headgate.yaml]
          envFrom:
            - secretRef: { name: headgate }
          ports:
            - { name: http, containerPort: 8080 }
            - { name: monitor, containerPort: 9429 }
          livenessProbe:
            httpGet: { path: /healthz, port: monitor }
          readinessProbe:
            httpGet: { path: /readyz, port: monitor }
          securityContext: { runAsNonRoot: true, readOnlyRootFilesystem: true }
          volumeMounts:
            - { name: policy, mountPath: /etc/headgate, readOnly: true }
      volumes:
        - name: policy
          configMap: { name: headgate }
---
apiVersion: v1
kind: Service
metadata:
  name: app
spec:
  selector: { app: app }
  ports:
    - { port: 80, targetPort: http }
