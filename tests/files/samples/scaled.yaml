apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
---
apiVersion: v1
kind: List
items:
  - apiVersion: keda.sh/v1alpha1
    kind: ScaledObject
    metadata:
      name: worker-scaler
      creationTimestamp: 2024-05-01T09:00:00Z
      finalizers: [finalizer.keda.sh]
      annotations:
        autoscaling.keda.sh/paused-scale-in: "true"
    spec:
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: shop/worker}
      pollingInterval: 10
      cooldownPeriod: 60
      initialCooldownPeriod: 20
      idleReplicaCount: 0
      minReplicaCount: 2
      maxReplicaCount: 8
      fallback: {failureThreshold: 4, replicas: 3, behavior: currentReplicasIfLower}
      advanced:
        restoreToOriginalReplicaCount: false
        scalingModifiers: {}
        horizontalPodAutoscalerConfig:
          behavior:
            scaleDown:
              stabilizationWindowSeconds: 120
              selectPolicy: Min
              policies:
                - {type: Percent, value: 50, periodSeconds: 30}
      triggers:
        - type: stan
          metadata:
            natsServerMonitoringEndpoint: stan.local:8222
            queueGroup: packers
            durableName: shop
            subject: café
            lagThreshold: "100"
        - type: nats-jetstream
          metadata:
            natsServerMonitoringEndpoint: nats.local:8222
            useHttps: "true"
            account: shop
            stream: MAIL
            consumer: senders
            activationLagThreshold: "5"
    status:
      conditions: [{type: Ready, status: "True"}]
