apiVersion: postgres-operator.crunchydata.com/v1beta1
kind: PostgresCluster
source: CrunchyData/postgres-operator pkg/apis/postgres-operator.crunchydata.com/v1beta1/postgrescluster_types.go
failing:
- generation: 1
  status:
    observedGeneration: 1
    pgbackrest:
      restore:
        id: ~pgo-bootstrap-orders
        finished: true
        failed: 7
        startTime: '2026-03-11T08:02:00Z'
    conditions:
    - type: PostgresDataInitialized
      status: 'False'
      reason: PGBackRestRestoreFailed
      message: The restore job ended without restoring the data directory
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
- generation: 2
  status:
    observedGeneration: 2
    instances:
    - name: main
      replicas: 2
      readyReplicas: 2
      updatedReplicas: 2
    pgbackrest:
      repoHost:
        apiVersion: apps/v1
        kind: StatefulSet
        ready: true
      repos:
      - name: repo1
        bound: true
        stanzaCreated: true
        replicaCreateBackupComplete: true
      manualBackup:
        id: before-release
        finished: true
        failed: 7
        startTime: '2026-03-11T08:02:00Z'
    conditions:
    - type: PGBackRestRepoHostReady
      status: 'True'
      reason: RepoHostReady
      message: The repo host pod is up
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: PGBackRestReplicaRepoReady
      status: 'True'
      reason: StanzaCreated
      message: repo1 can take backups
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: PGBackRestReplicaCreate
      status: 'True'
      reason: RepoBackupComplete
      message: A base backup exists for new replicas
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: PGBackRestManualBackupSuccessful
      status: 'False'
      reason: ManualBackupFailed
      message: The requested backup job used up its retries
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- generation: 2
  status:
    observedGeneration: 2
    instances:
    - name: main
      replicas: 2
      readyReplicas: 2
      updatedReplicas: 2
    pgbackrest:
      repoHost:
        apiVersion: apps/v1
        kind: StatefulSet
        ready: true
      repos:
      - name: repo1
        bound: true
        stanzaCreated: true
        replicaCreateBackupComplete: true
    patroni:
      systemIdentifier: '7341120098812345678'
    proxy:
      pgBouncer:
        replicas: 2
        readyReplicas: 2
    conditions:
    - type: PGBackRestRepoHostReady
      status: 'True'
      reason: RepoHostReady
      message: The repo host pod is up
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: PGBackRestReplicaRepoReady
      status: 'True'
      reason: StanzaCreated
      message: repo1 can take backups
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: PGBackRestReplicaCreate
      status: 'True'
      reason: RepoBackupComplete
      message: A base backup exists for new replicas
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: ProxyAvailable
      status: 'True'
      reason: MinimumReplicasAvailable
      message: Enough pooler pods are up
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
- generation: 2
  status:
    observedGeneration: 2
    instances:
    - name: main
      replicas: 2
      readyReplicas: 2
      updatedReplicas: 2
    pgbackrest:
      repoHost:
        apiVersion: apps/v1
        kind: StatefulSet
        ready: true
      repos:
      - name: repo1
        bound: true
        stanzaCreated: true
        replicaCreateBackupComplete: true
      restore:
        id: ~pgo-bootstrap-orders
        finished: true
        succeeded: 1
        failed: 1
        startTime: '2026-03-11T08:02:00Z'
        completionTime: '2026-03-11T08:15:00Z'
    conditions:
    - type: PostgresDataInitialized
      status: 'True'
      reason: PGBackRestRestoreComplete
      message: Data was restored from repo1
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: PGBackRestRepoHostReady
      status: 'True'
      reason: RepoHostReady
      message: The repo host pod is up
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: PGBackRestReplicaRepoReady
      status: 'True'
      reason: StanzaCreated
      message: repo1 can take backups
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: PGBackRestReplicaCreate
      status: 'True'
      reason: RepoBackupComplete
      message: A base backup exists for new replicas
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
---
apiVersion: postgres-operator.crunchydata.com/v1beta1
kind: PGUpgrade
source: CrunchyData/postgres-operator pkg/apis/postgres-operator.crunchydata.com/v1beta1/pgupgrade_types.go
failing:
- generation: 1
  status:
    observedGeneration: 1
    conditions:
    - type: Progressing
      status: 'True'
      reason: PGUpgradeProgressing
      message: Upgrading orders
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Succeeded
      status: 'False'
      reason: PGUpgradeFailed
      message: An upgrade job exited with an error; see its logs
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
- generation: 1
  status:
    observedGeneration: 1
    conditions:
    - type: Progressing
      status: 'False'
      reason: PGClusterNotFound
      message: No PostgresCluster is named ordres
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
- generation: 1
  status:
    observedGeneration: 1
    conditions:
    - type: Progressing
      status: 'False'
      reason: PGClusterMissingRequiredAnnotation
      message: orders does not carry the annotation that permits this upgrade
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- generation: 1
  status:
    observedGeneration: 1
    conditions:
    - type: Progressing
      status: 'False'
      reason: PGUpgradeCompleted
      message: orders now runs major version 17
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Succeeded
      status: 'True'
      reason: PGUpgradeSucceeded
      message: The data directory was converted to 17
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
