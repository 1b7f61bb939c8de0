apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: { name: worker }
spec:
  scaleTargetRef: { name: worker }
  # One always runs: workers also expire reviews and report the queue's outcomes.
  minReplicaCount: 1
  maxReplicaCount: 12
  triggers:
    - type: kafka
      authenticationRef: { name: kafka }
      metadata:
        bootstrapServersFromEnv: TIDEGATE_BROKERS
        consumerGroup: tidegate
        topic: comments
        lagThreshold: "20000"
        offsetResetPolicy: earliest
        sasl: scram_sha512
        tls: enable
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: { name: kafka }
spec:
  secretTargetRef:
    - { parameter: username, name: tidegate-servers, key: TIDEGATE_KAFKA__SASL_USERNAME }
    - { parameter: password, name: tidegate-servers, key: TIDEGATE_KAFKA__SASL_PASSWORD }
