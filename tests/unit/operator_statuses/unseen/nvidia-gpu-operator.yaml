apiVersion: nvidia.com/v1
kind: ClusterPolicy
source: NVIDIA/gpu-operator api/nvidia/v1/clusterpolicy_types.go
failing:
- status:
    state: notReady
    namespace: gpu-operator
    conditions:
    - type: Ready
      status: 'False'
      reason: Error
      message: ''
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Error
      status: 'True'
      reason: ReconcileFailed
      message: The device plugin image path is incomplete
      lastTransitionTime: '2026-03-11T08:15:00Z'
- status:
    state: notReady
    namespace: gpu-operator
    conditions:
    - type: Ready
      status: 'False'
      reason: Error
      message: ''
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Error
      status: 'True'
      reason: OperandNotReady
      message: The driver and validator pods do not come up
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- status:
    state: ready
    namespace: gpu-operator
    conditions:
    - type: Ready
      status: 'True'
      reason: Reconciled
      message: Every operand is up
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Error
      status: 'False'
      reason: Ready
      message: ''
      lastTransitionTime: '2026-03-11T08:15:00Z'
- status:
    state: ready
    namespace: gpu-operator
    conditions:
    - type: Ready
      status: 'True'
      reason: NoGPUNodes
      message: The GPU pool is scaled to zero
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Error
      status: 'False'
      reason: Ready
      message: ''
      lastTransitionTime: '2026-03-11T08:15:00Z'
---
apiVersion: nvidia.com/v1alpha1
kind: NVIDIADriver
source: NVIDIA/gpu-operator api/nvidia/v1alpha1/nvidiadriver_types.go
failing:
- status:
    state: notReady
    namespace: gpu-operator
    conditions:
    - type: Ready
      status: 'False'
      reason: Error
      message: ''
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Error
      status: 'True'
      reason: ReconcileFailed
      message: Precompiled drivers cannot be combined with GPUDirect Storage
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- status:
    state: ready
    namespace: gpu-operator
    conditions:
    - type: Ready
      status: 'True'
      reason: Reconciled
      message: Driver pods are up
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Error
      status: 'False'
      reason: Ready
      message: ''
      lastTransitionTime: '2026-03-11T08:15:00Z'
