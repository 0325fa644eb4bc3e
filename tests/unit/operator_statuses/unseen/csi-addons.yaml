apiVersion: replication.storage.openshift.io/v1alpha1
kind: VolumeReplication
source: csi-addons/kubernetes-csi-addons api/replication.storage/v1alpha1/volumereplication_types.go
failing:
- generation: 1
  spec:
    replicationState: primary
  status:
    state: Unknown
    message: Mirroring is off for the pool
    observedGeneration: 1
    conditions:
    - type: Completed
      status: 'False'
      reason: FailedToPromote
      message: Promotion did not happen
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Degraded
      status: 'True'
      reason: Error
      message: Replication could not be turned on
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Resyncing
      status: 'False'
      reason: NotResyncing
      message: No resync runs
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Validated
      status: 'False'
      reason: PrerequisiteNotMet
      message: Mirroring is off for the pool
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- generation: 1
  spec:
    replicationState: primary
  status:
    state: Primary
    message: This side is the primary
    lastCompletionTime: '2026-03-11T08:15:00Z'
    lastSyncTime: '2026-03-11T08:15:00Z'
    observedGeneration: 1
    conditions:
    - type: Completed
      status: 'True'
      reason: Promoted
      message: This side takes writes
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Degraded
      status: 'False'
      reason: Healthy
      message: The mirror is in order
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Resyncing
      status: 'False'
      reason: NotResyncing
      message: No resync runs
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Replicating
      status: 'True'
      reason: Replicating
      message: Changes reach the peer
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
- generation: 1
  spec:
    replicationState: secondary
  status:
    state: Secondary
    message: This side is the secondary
    lastCompletionTime: '2026-03-11T08:15:00Z'
    observedGeneration: 1
    conditions:
    - type: Completed
      status: 'True'
      reason: Demoted
      message: This side follows the peer
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Degraded
      status: 'False'
      reason: Healthy
      message: The mirror is in order
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Resyncing
      status: 'False'
      reason: NotResyncing
      message: No resync runs
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
---
apiVersion: csiaddons.openshift.io/v1alpha1
kind: NetworkFence
source: csi-addons/kubernetes-csi-addons api/csiaddons/v1alpha1/networkfence_types.go
failing:
- status:
    result: Failed
    message: The driver was not allowed to block 192.0.2.0/28
healthy:
- status:
    result: Succeeded
    message: 192.0.2.0/28 is blocked
