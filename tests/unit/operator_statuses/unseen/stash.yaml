apiVersion: stash.appscode.com/v1beta1
kind: BackupConfiguration
source: stashed/stash vendor/stash.appscode.dev/apimachinery/apis/stash/v1beta1/backup_configuration_types.go
failing:
- generation: 1
  status:
    phase: NotReady
    observedGeneration: 1
    conditions:
    - type: RepositoryFound
      status: 'False'
      reason: RepositoryNotAvailable
      message: No Repository is named offsite
      lastTransitionTime: '2026-03-11T08:15:00Z'
- generation: 1
  status:
    phase: Invalid
    observedGeneration: 1
    conditions:
    - type: RepositoryFound
      status: 'True'
      reason: RepositoryAvailable
      message: The repository exists
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: BackendSecretFound
      status: 'True'
      reason: BackendSecretAvailable
      message: The secret exists
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: ValidationPassed
      status: 'False'
      reason: ResourceValidationFailed
      message: The repository may not be used from this namespace
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- generation: 1
  status:
    phase: Ready
    observedGeneration: 1
    conditions:
    - type: RepositoryFound
      status: 'True'
      reason: RepositoryAvailable
      message: The repository exists
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: BackendSecretFound
      status: 'True'
      reason: BackendSecretAvailable
      message: The secret exists
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: ValidationPassed
      status: 'True'
      reason: ResourceValidationPassed
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: BackupTargetFound
      status: 'True'
      reason: TargetAvailable
      message: The claim exists
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: CronJobCreated
      status: 'True'
      reason: CronJobCreationSucceeded
      message: The trigger is scheduled
      lastTransitionTime: '2026-03-11T08:15:00Z'
---
apiVersion: stash.appscode.com/v1beta1
kind: BackupSession
source: stashed/stash vendor/stash.appscode.dev/apimachinery/apis/stash/v1beta1/backup_session_types.go
failing:
- status:
    phase: Failed
    sessionDuration: 22s
    targets:
    - ref:
        apiVersion: v1
        kind: PersistentVolumeClaim
        name: uploads
      totalHosts: 1
      phase: Failed
      stats:
      - hostname: host-0
        phase: Failed
        error: The data directory cannot be read
      conditions:
      - type: BackupExecutorEnsured
        status: 'True'
        reason: SuccessfullyEnsuredBackupExecutor
        message: The job exists
        lastTransitionTime: '2026-03-11T08:15:00Z'
    conditions:
    - type: BackendRepositoryInitialized
      status: 'True'
      reason: BackendRepositoryFound
      message: The backend is set up
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: BackupHistoryCleaned
      status: 'True'
      reason: SuccessfullyCleanedBackupHistory
      message: Old sessions are gone
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: MetricsPushed
      status: 'True'
      reason: SuccessfullyPushedMetrics
      message: Metrics were sent
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- status:
    phase: Succeeded
    sessionDuration: 1m12s
    targets:
    - ref:
        apiVersion: v1
        kind: PersistentVolumeClaim
        name: uploads
      totalHosts: 1
      phase: Succeeded
      stats:
      - hostname: host-0
        phase: Succeeded
        duration: 58s
      conditions:
      - type: BackupExecutorEnsured
        status: 'True'
        reason: SuccessfullyEnsuredBackupExecutor
        message: The job exists
        lastTransitionTime: '2026-03-11T08:15:00Z'
    conditions:
    - type: BackendRepositoryInitialized
      status: 'True'
      reason: BackendRepositoryFound
      message: The backend is set up
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: RetentionPolicyApplied
      status: 'True'
      reason: SuccessfullyAppliedRetentionPolicy
      message: Old snapshots are gone
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: RepositoryIntegrityVerified
      status: 'True'
      reason: SuccessfullyVerifiedRepositoryIntegrity
      message: The check found no damage
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: RepositoryMetricsPushed
      status: 'True'
      reason: SuccessfullyPushedRepositoryMetrics
      message: Metrics were sent
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: BackupHistoryCleaned
      status: 'True'
      reason: SuccessfullyCleanedBackupHistory
      message: Old sessions are gone
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: MetricsPushed
      status: 'True'
      reason: SuccessfullyPushedMetrics
      message: Metrics were sent
      lastTransitionTime: '2026-03-11T08:15:00Z'
