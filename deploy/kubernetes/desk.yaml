apiVersion: apps/v1
kind: Deployment
metadata: { name: desk }
spec:
  selector:
    matchLabels: { app: tidegate-desk }
  template:
    metadata:
      labels: { app: tidegate-desk }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: { runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001 }
      containers:
        - name: desk
          image: tidegate
          args: [review, serve, --host=0.0.0.0]
          envFrom:
            - configMapRef: { name: tidegate }
            - secretRef: { name: tidegate-servers }
            - secretRef: { name: tidegate-reviewers }
          ports: [{ name: http, containerPort: 8400 }]
          readinessProbe:
            httpGet: { path: /healthz, port: http }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            initialDelaySeconds: 60
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
---
apiVersion: v1
kind: Service
metadata: { name: desk }
spec:
  selector: { app: tidegate-desk }
  ports: [{ name: http, port: 80, targetPort: http }]
