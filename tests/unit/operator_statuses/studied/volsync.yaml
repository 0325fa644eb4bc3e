apiVersion: volsync.backube/v1alpha1
kind: ReplicationSource
source: backube/volsync api/v1alpha1/replicationsource_types.go
failing:
- status:
    lastSyncStartTime: '2026-03-11T08:02:00Z'
    conditions:
    - type: Synchronizing
      status: 'False'
      reason: Error
      message: Secret restic-repo is missing
      lastTransitionTime: '2026-03-11T08:15:00Z'
- status:
    lastSyncStartTime: '2026-03-11T08:02:00Z'
    latestMoverStatus:
      result: Failed
      logs: The repository password was not accepted
    conditions:
    - type: Synchronizing
      status: 'True'
      reason: SyncInProgress
      message: A transfer is running
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- spec:
    trigger:
      schedule: 0 8 * * *
  status:
    lastSyncTime: '2026-03-11T08:15:00Z'
    lastSyncDuration: 41s
    nextSyncTime: '2026-03-12T08:00:00Z'
    latestMoverStatus:
      result: Successful
      logs: 412 files handled in 38s
    conditions:
    - type: Synchronizing
      status: 'False'
      reason: WaitingForSchedule
      message: Idle until the next slot
      lastTransitionTime: '2026-03-11T08:15:00Z'
---
apiVersion: volsync.backube/v1alpha1
kind: ReplicationDestination
source: backube/volsync api/v1alpha1/replicationdestination_types.go
failing:
- status:
    lastSyncStartTime: '2026-03-11T08:02:00Z'
    conditions:
    - type: Synchronizing
      status: 'False'
      reason: Error
      message: Neither a capacity nor a destination claim is set
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- spec:
    trigger:
      manual: once
  status:
    lastSyncTime: '2026-03-11T08:15:00Z'
    lastSyncDuration: 52s
    lastManualSync: once
    latestMoverStatus:
      result: Successful
      logs: 412 files handled in 38s
    latestImage:
      apiGroup: snapshot.storage.k8s.io
      kind: VolumeSnapshot
      name: wiki-dst-20260311
    conditions:
    - type: Synchronizing
      status: 'False'
      reason: WaitingForManual
      message: Idle until the trigger changes
      lastTransitionTime: '2026-03-11T08:15:00Z'
