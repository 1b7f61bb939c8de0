# Scores in/ on the claim `archive` in eight shards. A pod that is replaced resumes its own shard.
apiVersion: batch/v1
kind: Job
metadata: { name: backfill }
spec:
  completionMode: Indexed
  completions: 8
  parallelism: 8
  backoffLimitPerIndex: 6
  # Status 1 is a finished shard with some unreadable rows. Running it again would not help.
  podFailurePolicy:
    rules:
      - action: FailIndex
        onExitCodes: { operator: In, values: [1] }
  template:
    metadata:
      labels: { app: tidegate-backfill }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: { runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001 }
      restartPolicy: Never
      volumes: [{ name: archive, persistentVolumeClaim: { claimName: archive } }]
      containers:
        - name: backfill
          image: tidegate
          args:
            - score
            - /archive/in
            - --shard=$(SHARD)/8
            - --output=/archive/verdicts-$(SHARD).parquet
          env:
            - { name: TIDEGATE_TRITON, value: "dns:triton:8001" }
            - name: SHARD
              valueFrom:
                fieldRef: { fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']" }
          volumeMounts: [{ name: archive, mountPath: /archive }]
          resources:
            requests: { cpu: "1", memory: 512Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
