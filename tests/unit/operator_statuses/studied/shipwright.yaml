apiVersion: shipwright.io/v1beta1
kind: Build
source: shipwright-io/build pkg/apis/build/v1beta1/build_types.go
failing:
- status:
    registered: 'False'
    reason: ClusterBuildStrategyNotFound
    message: No cluster strategy is called buildha
- status:
    registered: 'False'
    reason: RemoteRepositoryUnreachable
    message: The git host gave no answer
healthy:
- status:
    registered: 'True'
    reason: Succeeded
    message: Every check passed
---
apiVersion: shipwright.io/v1beta1
kind: BuildRun
source: shipwright-io/build pkg/apis/build/v1beta1/buildrun_types.go
failing:
- status:
    startTime: '2026-03-11T08:02:00Z'
    completionTime: '2026-03-11T08:15:00Z'
    taskRunName: api-7xk2p
    failureDetails:
      location:
        pod: api-7xk2p-pod
        container: step-build-and-push
    conditions:
    - type: Succeeded
      status: 'False'
      reason: Failed
      message: Step build-and-push exited with code 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
- status:
    startTime: '2026-03-11T08:02:00Z'
    completionTime: '2026-03-11T08:15:00Z'
    taskRunName: api-9qd4m
    conditions:
    - type: Succeeded
      status: 'False'
      reason: BuildRunTimeout
      message: The run went past its 10m limit
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- status:
    startTime: '2026-03-11T08:02:00Z'
    completionTime: '2026-03-11T08:15:00Z'
    taskRunName: api-2mf8c
    output:
      digest: sha256:4be14be14be14be14be14be14be14be14be14be14be14be14be14be14be14be1
      size: 48211904
    conditions:
    - type: Succeeded
      status: 'True'
      reason: Succeeded
      message: Every step ended well
      lastTransitionTime: '2026-03-11T08:15:00Z'
