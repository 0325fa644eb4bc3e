apiVersion: k8up.io/v1
kind: Backup
source: k8up-io/k8up api/v1/status.go
failing:
- status:
    started: true
    finished: true
    conditions:
    - type: PreBackupPodReady
      status: 'True'
      reason: NoPreBackupPodsFound
      message: None are defined
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Progressing
      status: 'False'
      reason: Finished
      message: The job is over
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Completed
      status: 'True'
      reason: Failed
      message: 0 of 1 jobs ended well
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Scrubbed
      status: 'True'
      reason: Succeeded
      message: Old runs were pruned
      lastTransitionTime: '2026-03-11T08:15:00Z'
- status:
    conditions:
    - type: PreBackupPodReady
      status: 'False'
      reason: CreationFailed
      message: The dump deployment was denied by admission
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- status:
    started: true
    finished: true
    conditions:
    - type: PreBackupPodReady
      status: 'True'
      reason: NoPreBackupPodsFound
      message: None are defined
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Progressing
      status: 'False'
      reason: Finished
      message: The job is over
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Completed
      status: 'True'
      reason: Succeeded
      message: 1 of 1 jobs ended well
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Scrubbed
      status: 'True'
      reason: Succeeded
      message: Old runs were pruned
      lastTransitionTime: '2026-03-11T08:15:00Z'
---
apiVersion: k8up.io/v1
kind: Schedule
source: k8up-io/k8up api/v1/schedule_types.go
failing:
- status:
    conditions:
    - type: Ready
      status: 'False'
      reason: Failed
      message: The cron expression has four fields
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- status:
    effectiveSchedules:
    - jobType: backup
      generatedSchedule: 17 3 * * *
    conditions:
    - type: Ready
      status: 'True'
      reason: Ready
      message: ''
      lastTransitionTime: '2026-03-11T08:15:00Z'
