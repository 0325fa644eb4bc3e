apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
source: kubernetes-sigs/kueue apis/kueue/v1beta2/clusterqueue_types.go
failing:
- generation: 1
  status:
    pendingWorkloads: 6
    reservingWorkloads: 0
    admittedWorkloads: 0
    conditions:
    - type: Active
      status: 'False'
      reason: FlavorNotFound
      message: No ResourceFlavor is named a100
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
- generation: 1
  status:
    pendingWorkloads: 2
    reservingWorkloads: 0
    admittedWorkloads: 0
    conditions:
    - type: Active
      status: 'False'
      reason: AdmissionCheckNotFound
      message: No AdmissionCheck is named capacity
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- generation: 1
  status:
    pendingWorkloads: 3
    reservingWorkloads: 5
    admittedWorkloads: 5
    conditions:
    - type: Active
      status: 'True'
      reason: Ready
      message: Open for workloads
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
source: kubernetes-sigs/kueue apis/kueue/v1beta2/localqueue_types.go
failing:
- generation: 1
  status:
    pendingWorkloads: 4
    reservingWorkloads: 0
    admittedWorkloads: 0
    conditions:
    - type: Active
      status: 'False'
      reason: ClusterQueueDoesNotExist
      message: The backing queue is missing
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- generation: 1
  status:
    pendingWorkloads: 0
    reservingWorkloads: 2
    admittedWorkloads: 2
    conditions:
    - type: Active
      status: 'True'
      reason: Ready
      message: Open for workloads
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
