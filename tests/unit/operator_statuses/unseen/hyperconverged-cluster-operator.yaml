apiVersion: hco.kubevirt.io/v1
kind: HyperConverged
source: kubevirt/hyperconverged-cluster-operator api/v1/hyperconverged_types.go
failing:
- generation: 3
  status:
    systemHealthStatus: error
    observedGeneration: 3
    versions:
    - name: operator
      version: 1.16.0
    conditions:
    - type: ReconcileComplete
      status: 'True'
      reason: ReconcileCompleted
      message: The last pass ended well
      observedGeneration: 3
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Available
      status: 'False'
      reason: HCODegraded
      message: A component is impaired
      observedGeneration: 3
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Progressing
      status: 'False'
      reason: ReconcileCompleted
      message: The last pass ended well
      observedGeneration: 3
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Degraded
      status: 'True'
      reason: CDIDegraded
      message: The upload proxy of CDI has no ready pod
      observedGeneration: 3
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Upgradeable
      status: 'False'
      reason: HCODegraded
      message: A component is impaired
      observedGeneration: 3
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- generation: 3
  status:
    systemHealthStatus: healthy
    infrastructureHighlyAvailable: true
    observedGeneration: 3
    versions:
    - name: operator
      version: 1.16.0
    conditions:
    - type: ReconcileComplete
      status: 'True'
      reason: ReconcileCompleted
      message: The last pass ended well
      observedGeneration: 3
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Available
      status: 'True'
      reason: ReconcileCompleted
      message: The last pass ended well
      observedGeneration: 3
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Progressing
      status: 'False'
      reason: ReconcileCompleted
      message: The last pass ended well
      observedGeneration: 3
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Degraded
      status: 'False'
      reason: ReconcileCompleted
      message: The last pass ended well
      observedGeneration: 3
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Upgradeable
      status: 'True'
      reason: ReconcileCompleted
      message: The last pass ended well
      observedGeneration: 3
      lastTransitionTime: '2026-03-11T08:15:00Z'
