apiVersion: pingcap.com/v1alpha1
kind: TidbCluster
source: pingcap/tidb-operator pkg/apis/pingcap/v1alpha1/types.go
failing:
- status:
    clusterID: '7350021984412345678'
    pd:
      synced: true
      phase: Normal
      statefulSet:
        replicas: 1
        readyReplicas: 1
        currentReplicas: 1
        updatedReplicas: 1
      members:
        db-pd-0:
          name: db-pd-0
          id: '9114'
          clientURL: http://db-pd-0.db-pd-peer:2379
          health: true
    tikv:
      synced: true
      phase: Normal
      bootStrapped: true
      statefulSet:
        replicas: 3
        readyReplicas: 2
        currentReplicas: 3
        updatedReplicas: 3
      stores:
        '1':
          id: '1'
          podName: db-tikv-0
          ip: db-tikv-0.db-tikv-peer
          leaderCount: 20
          state: Up
        '2':
          id: '2'
          podName: db-tikv-1
          ip: db-tikv-1.db-tikv-peer
          leaderCount: 20
          state: Up
        '3':
          id: '3'
          podName: db-tikv-2
          ip: db-tikv-2.db-tikv-peer
          leaderCount: 0
          state: Down
    tidb:
      phase: Normal
      statefulSet:
        replicas: 1
        readyReplicas: 1
        currentReplicas: 1
        updatedReplicas: 1
      members:
        db-tidb-0:
          name: db-tidb-0
          health: true
          node: node-1
    conditions:
    - type: Ready
      status: 'False'
      reason: TiKVStoreNotUp
      message: Store 3 has been down for an hour
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastUpdateTime: '2026-03-11T08:15:00Z'
healthy:
- status:
    clusterID: '7350021984412345678'
    pd:
      synced: true
      phase: Normal
      statefulSet:
        replicas: 1
        readyReplicas: 1
        currentReplicas: 1
        updatedReplicas: 1
      members:
        db-pd-0:
          name: db-pd-0
          id: '9114'
          clientURL: http://db-pd-0.db-pd-peer:2379
          health: true
    tikv:
      synced: true
      phase: Normal
      bootStrapped: true
      statefulSet:
        replicas: 3
        readyReplicas: 3
        currentReplicas: 3
        updatedReplicas: 3
      stores:
        '1':
          id: '1'
          podName: db-tikv-0
          ip: db-tikv-0.db-tikv-peer
          leaderCount: 20
          state: Up
        '2':
          id: '2'
          podName: db-tikv-1
          ip: db-tikv-1.db-tikv-peer
          leaderCount: 20
          state: Up
        '3':
          id: '3'
          podName: db-tikv-2
          ip: db-tikv-2.db-tikv-peer
          leaderCount: 20
          state: Up
    tidb:
      phase: Normal
      statefulSet:
        replicas: 1
        readyReplicas: 1
        currentReplicas: 1
        updatedReplicas: 1
      members:
        db-tidb-0:
          name: db-tidb-0
          health: true
          node: node-1
    conditions:
    - type: Ready
      status: 'True'
      reason: Ready
      message: Every component is serving
      lastTransitionTime: '2026-03-11T08:15:00Z'
      lastUpdateTime: '2026-03-11T08:15:00Z'
---
apiVersion: pingcap.com/v1alpha1
kind: Backup
source: pingcap/tidb-operator pkg/apis/pingcap/v1alpha1/types.go
failing:
- status:
    phase: Failed
    timeStarted: '2026-03-11T08:02:00Z'
    backupPath: s3://db-backups/nightly
    conditions:
    - type: Scheduled
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Prepare
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Running
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Failed
      status: 'True'
      reason: BackupDataToRemoteFailed
      message: The bucket denied the upload
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- status:
    phase: Complete
    backupPath: s3://db-backups/nightly
    backupSize: 734003200
    backupSizeReadable: 734 MB
    timeStarted: '2026-03-11T08:02:00Z'
    timeCompleted: '2026-03-11T08:15:00Z'
    timeTaken: 13m0s
    commitTs: '448291034112000001'
    conditions:
    - type: Scheduled
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Prepare
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Running
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Complete
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
---
apiVersion: pingcap.com/v1alpha1
kind: Restore
source: pingcap/tidb-operator pkg/apis/pingcap/v1alpha1/types.go
failing:
- status:
    phase: Failed
    timeStarted: '2026-03-11T08:02:00Z'
    conditions:
    - type: Scheduled
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Running
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Failed
      status: 'True'
      reason: RestoreDataFromRemoteFailed
      message: No backup metadata lies under the given prefix
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- status:
    phase: Complete
    timeStarted: '2026-03-11T08:02:00Z'
    timeCompleted: '2026-03-11T08:15:00Z'
    timeTaken: 13m0s
    commitTs: '448291034112000001'
    conditions:
    - type: Scheduled
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Running
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Complete
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
