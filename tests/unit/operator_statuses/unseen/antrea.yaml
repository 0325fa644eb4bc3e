apiVersion: crd.antrea.io/v1beta1
kind: NetworkPolicy
source: antrea-io/antrea pkg/apis/crd/v1beta1/types.go
failing:
- generation: 1
  status:
    phase: Failed
    currentNodesRealized: 2
    desiredNodesRealized: 3
    observedGeneration: 1
    conditions:
    - type: Realizable
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: RealizationFailure
      status: 'True'
      reason: NetworkPolicyRealizationFailedOnNode
      message: node-3 could not install the rules
      lastTransitionTime: '2026-03-11T08:15:00Z'
- generation: 1
  status:
    phase: Pending
    currentNodesRealized: 0
    desiredNodesRealized: 0
    observedGeneration: 1
    conditions:
    - type: Realizable
      status: 'False'
      reason: NetworkPolicyAppliedToUnsupportedGroup
      message: The target group selects pods of other namespaces
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- generation: 1
  status:
    phase: Realized
    currentNodesRealized: 3
    desiredNodesRealized: 3
    observedGeneration: 1
    conditions:
    - type: Realizable
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
---
apiVersion: crd.antrea.io/v1beta1
kind: Egress
source: antrea-io/antrea pkg/apis/crd/v1beta1/types.go
failing:
- status:
    egressIP: ''
    egressNode: ''
    conditions:
    - type: IPAllocated
      status: 'False'
      reason: AllocationError
      message: Pool outbound has no free address
      lastTransitionTime: '2026-03-11T08:15:00Z'
- status:
    egressIP: ''
    egressNode: ''
    conditions:
    - type: IPAllocated
      status: 'True'
      reason: Allocated
      message: An address was taken from the pool
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: IPAssigned
      status: 'False'
      reason: AssignmentError
      message: No node matches the selector of the pool
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- status:
    egressIP: 198.51.100.14
    egressNode: node-1
    conditions:
    - type: IPAllocated
      status: 'True'
      reason: Allocated
      message: An address was taken from the pool
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: IPAssigned
      status: 'True'
      reason: Assigned
      message: node-1 holds the address
      lastTransitionTime: '2026-03-11T08:15:00Z'
