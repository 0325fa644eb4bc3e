apiVersion: actions.github.com/v1alpha1
kind: EphemeralRunner
source: actions/actions-runner-controller apis/actions.github.com/v1alpha1/ephemeralrunner_types.go
failing:
- status:
    phase: Failed
    ready: false
    reason: InvalidPod
    message: 'The API server rejected the runner pod: a volume mount has no volume'
    runnerId: 812
    runnerName: linux-x7d2f-runner-4kq9z
healthy:
- status:
    phase: Running
    ready: true
    runnerId: 813
    runnerName: linux-x7d2f-runner-b6t1w
- status:
    phase: Running
    ready: true
    runnerId: 815
    runnerName: linux-x7d2f-runner-m3v8c
    failures:
      5d0c7a52-81be-4c1f-9a37-0e6b1f2d4c88: '2026-03-11T08:02:00Z'
    jobRepositoryName: example/shop
    jobDisplayName: unit tests
    workflowRunId: 90211
