apiVersion: batch.volcano.sh/v1alpha1
kind: Job
source: volcano-sh/volcano staging/src/volcano.sh/apis/pkg/apis/batch/v1alpha1/job.go
failing:
- status:
    state:
      phase: Failed
      lastTransitionTime: '2026-03-11T08:15:00Z'
    minAvailable: 3
    failed: 3
    retryCount: 3
    version: 4
    conditions:
    - status: Pending
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - status: Running
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - status: Restarting
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - status: Failed
      lastTransitionTime: '2026-03-11T08:15:00Z'
- spec:
    policies:
    - event: PodFailed
      action: AbortJob
  status:
    state:
      phase: Aborted
      lastTransitionTime: '2026-03-11T08:15:00Z'
    minAvailable: 3
    failed: 1
    version: 2
    conditions:
    - status: Pending
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - status: Running
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - status: Aborting
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - status: Aborted
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- status:
    state:
      phase: Completed
      lastTransitionTime: '2026-03-11T08:15:00Z'
    minAvailable: 3
    succeeded: 3
    runningDuration: 13m2s
    conditions:
    - status: Pending
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - status: Running
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - status: Completed
      lastTransitionTime: '2026-03-11T08:15:00Z'
- status:
    state:
      phase: Running
      lastTransitionTime: '2026-03-11T08:15:00Z'
    minAvailable: 3
    running: 3
    conditions:
    - status: Pending
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - status: Running
      lastTransitionTime: '2026-03-11T08:15:00Z'
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
source: volcano-sh/volcano staging/src/volcano.sh/apis/pkg/apis/scheduling/v1beta1/types.go
failing:
- spec:
    minMember: 4
  status:
    phase: Unknown
    running: 3
    conditions:
    - type: Unschedulable
      status: 'True'
      reason: NotEnoughResources
      message: One of 4 members was lost and no node has a GPU for its replacement
      lastTransitionTime: '2026-03-11T08:15:00Z'
      transitionID: a91e64d3-27fb-4e08-b5c2-6d3f80c7e1a4
    - type: Scheduled
      status: 'True'
      reason: tasks in gang are ready to be scheduled
      lastTransitionTime: '2026-03-11T08:15:00Z'
      transitionID: 3c58f0b7-9d12-4a6e-8f41-b27e5a90d6c3
healthy:
- spec:
    minMember: 4
  status:
    phase: Running
    running: 4
    conditions:
    - type: Unschedulable
      status: 'True'
      reason: NotEnoughResources
      message: 4 of 4 members had no place
      lastTransitionTime: '2026-03-11T08:02:00Z'
      transitionID: a91e64d3-27fb-4e08-b5c2-6d3f80c7e1a4
    - type: Scheduled
      status: 'True'
      reason: tasks in gang are ready to be scheduled
      lastTransitionTime: '2026-03-11T08:15:00Z'
      transitionID: 3c58f0b7-9d12-4a6e-8f41-b27e5a90d6c3
- spec:
    minMember: 4
  status:
    phase: Running
    running: 4
    conditions:
    - type: Scheduled
      status: 'True'
      reason: tasks in gang are ready to be scheduled
      lastTransitionTime: '2026-03-11T08:15:00Z'
      transitionID: 3c58f0b7-9d12-4a6e-8f41-b27e5a90d6c3
