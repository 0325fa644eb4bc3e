apiVersion: security-profiles-operator.x-k8s.io/v1
kind: SelinuxProfile
source: kubernetes-sigs/security-profiles-operator api/selinuxprofile/v1/selinuxprofile_types.go
failing:
- status:
    status: Error
    usage: logger.process
    conditions:
    - type: Ready
      status: 'False'
      reason: Unavailable
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- status:
    status: Installed
    usage: logger.process
    activeWorkloads:
    - apps/logger-0
    conditions:
    - type: Ready
      status: 'True'
      reason: Available
      lastTransitionTime: '2026-03-11T08:15:00Z'
