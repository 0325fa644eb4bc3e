apiVersion: tempo.grafana.com/v1alpha1
kind: TempoStack
source: grafana/tempo-operator api/tempo/v1alpha1/tempostack_types.go
failing:
- status:
    operatorVersion: 0.18.0
    tempoVersion: 2.8.2
    conditions:
    - type: ConfigurationError
      status: 'True'
      reason: InvalidStorageConfig
      message: The storage secret names no bucket
      lastTransitionTime: '2026-03-11T08:15:00Z'
- status:
    operatorVersion: 0.18.0
    tempoVersion: 2.8.2
    conditions:
    - type: Pending
      status: 'False'
      reason: PendingComponents
      message: Pods are still starting
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Ready
      status: 'False'
      reason: Ready
      message: Every component is up
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Failed
      status: 'True'
      reason: FailedReconciliation
      message: The ingester StatefulSet was denied by admission
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- status:
    operatorVersion: 0.18.0
    tempoVersion: 2.8.2
    conditions:
    - type: Pending
      status: 'False'
      reason: PendingComponents
      message: Pods are still starting
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Ready
      status: 'True'
      reason: Ready
      message: Every component is up
      lastTransitionTime: '2026-03-11T08:15:00Z'
- status:
    operatorVersion: 0.18.0
    tempoVersion: 2.8.2
    conditions:
    - type: ConfigurationError
      status: 'False'
      reason: InvalidStorageConfig
      message: The storage secret names no bucket
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Pending
      status: 'False'
      reason: PendingComponents
      message: Pods are still starting
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Failed
      status: 'False'
      reason: FailedReconciliation
      message: The ingester StatefulSet was denied by admission
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Ready
      status: 'True'
      reason: Ready
      message: Every component is up
      lastTransitionTime: '2026-03-11T08:15:00Z'
---
apiVersion: tempo.grafana.com/v1alpha1
kind: TempoMonolithic
source: grafana/tempo-operator api/tempo/v1alpha1/tempomonolithic_types.go
failing:
- status:
    operatorVersion: 0.18.0
    tempoVersion: 2.8.2
    conditions:
    - type: Pending
      status: 'False'
      reason: PendingComponents
      message: Pods are still starting
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: ConfigurationError
      status: 'False'
      reason: InvalidStorageConfig
      message: ''
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Failed
      status: 'True'
      reason: FailedComponents
      message: The Tempo pod has died
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Ready
      status: 'False'
      reason: Ready
      message: Every component is up
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- status:
    operatorVersion: 0.18.0
    tempoVersion: 2.8.2
    conditions:
    - type: Pending
      status: 'False'
      reason: PendingComponents
      message: Pods are still starting
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: ConfigurationError
      status: 'False'
      reason: InvalidStorageConfig
      message: ''
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Failed
      status: 'False'
      reason: FailedComponents
      message: ''
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Ready
      status: 'True'
      reason: Ready
      message: Every component is up
      lastTransitionTime: '2026-03-11T08:15:00Z'
