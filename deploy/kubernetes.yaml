apiVersion: apps/v1
kind: Deployment
metadata:
  name: tenfold
spec:
  selector:
    matchLabels: { app: tenfold }
  template:
    metadata:
      labels: { app: tenfold }
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8000"
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 20
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: tenfold
          image: tenfold:0.2.0 # build it, push it to your registry, and name that here
          ports:
            - { name: http, containerPort: 8000 }
          env:
            - { name: TENFOLD_LOG_FORMAT, value: json }
            # Keeps answering while the cluster takes the pod out of the Service.
            - { name: TENFOLD_DRAIN_SECONDS, value: "5" }
            # The pod does not start without this secret. To serve with no key, delete these lines.
            - name: TENFOLD_API_KEY
              valueFrom:
                secretKeyRef: { name: tenfold, key: api-key }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            initialDelaySeconds: 5
            timeoutSeconds: 5
          resources:
            requests: { cpu: "1", memory: 512Mi }
            limits: { cpu: "2", memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: tmp
          emptyDir: { medium: Memory, sizeLimit: 64Mi }
---
apiVersion: v1
kind: Service
metadata:
  name: tenfold
spec:
  selector: { app: tenfold }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: tenfold
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: tenfold }
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 70 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tenfold
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: tenfold }
