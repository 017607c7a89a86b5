# Tenfold under KServe, which adds canaries and scaling to zero. Both need its Knative mode.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: tenfold
spec:
  predictor:
    minReplicas: 0
    maxReplicas: 10
    scaleMetric: concurrency
    scaleTarget: 8
    # canaryTrafficPercent: 10 # with a new image or STORAGE_URI, sends this share of requests to the new one
    automountServiceAccountToken: false
    containers:
      - name: kserve-container
        image: tenfold:0.2.0 # build it, push it to your registry, and name that here
        ports:
          - { containerPort: 8000, protocol: TCP }
        env:
          - { name: TENFOLD_LOG_FORMAT, value: json }
          # For your own models. KServe fetches that folder to /mnt/models.
          # - { name: STORAGE_URI, value: "s3://bucket/models" }
          # - { name: TENFOLD_MODEL, value: /mnt/models }
          - name: TENFOLD_API_KEY
            valueFrom:
              secretKeyRef: { name: tenfold, key: api-key }
        readinessProbe:
          httpGet: { path: /v2/health/ready, port: 8000 }
        resources:
          requests: { cpu: "1", memory: 512Mi }
          limits: { cpu: "2", memory: 2Gi }
        securityContext:
          runAsNonRoot: true
          runAsUser: 10001
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: { drop: [ALL] }
          seccompProfile: { type: RuntimeDefault }
