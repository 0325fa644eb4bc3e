apiVersion: configuration.konghq.com/v1
kind: KongConsumer
source: Kong/kubernetes-configuration api/configuration/v1/kongconsumer_types.go
failing:
- generation: 2
  status:
    conditions:
    - type: Programmed
      status: 'False'
      reason: Invalid
      message: The gateway did not take this consumer; its events say why
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- generation: 2
  status:
    conditions:
    - type: Programmed
      status: 'True'
      reason: Programmed
      message: The gateway holds this consumer
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
