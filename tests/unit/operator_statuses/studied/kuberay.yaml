apiVersion: ray.io/v1
kind: RayCluster
source: ray-project/kuberay ray-operator/apis/ray/v1/raycluster_types.go
failing:
- generation: 1
  status:
    desiredWorkerReplicas: 2
    minWorkerReplicas: 1
    maxWorkerReplicas: 4
    desiredCPU: '6'
    desiredMemory: 12Gi
    observedGeneration: 1
    lastUpdateTime: '2026-03-11T08:15:00Z'
    conditions:
    - type: ReplicaFailure
      status: 'True'
      reason: FailedCreateWorkerPod
      message: The namespace quota has no room for another worker
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: HeadPodReady
      status: 'True'
      reason: HeadPodRunningAndReady
      message: ''
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: RayClusterProvisioned
      status: 'False'
      reason: RayClusterPodsProvisioning
      message: Not every pod has come up yet
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: RayClusterSuspended
      status: 'False'
      reason: RayClusterSuspended
      message: ''
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: RayClusterSuspending
      status: 'False'
      reason: RayClusterSuspending
      message: ''
      lastTransitionTime: '2026-03-11T08:15:00Z'
- generation: 1
  status:
    desiredWorkerReplicas: 2
    minWorkerReplicas: 1
    maxWorkerReplicas: 4
    desiredCPU: '6'
    desiredMemory: 12Gi
    observedGeneration: 1
    lastUpdateTime: '2026-03-11T08:15:00Z'
    state: ready
    availableWorkerReplicas: 2
    conditions:
    - type: HeadPodReady
      status: 'False'
      reason: CrashLoopBackOff
      message: Container ray-head keeps exiting
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: RayClusterProvisioned
      status: 'True'
      reason: AllPodRunningAndReadyFirstTime
      message: Every pod has come up once
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: RayClusterSuspended
      status: 'False'
      reason: RayClusterSuspended
      message: ''
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: RayClusterSuspending
      status: 'False'
      reason: RayClusterSuspending
      message: ''
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- generation: 1
  status:
    desiredWorkerReplicas: 2
    minWorkerReplicas: 1
    maxWorkerReplicas: 4
    desiredCPU: '6'
    desiredMemory: 12Gi
    observedGeneration: 1
    lastUpdateTime: '2026-03-11T08:15:00Z'
    state: ready
    readyWorkerReplicas: 2
    availableWorkerReplicas: 2
    stateTransitionTimes:
      ready: '2026-03-11T08:02:00Z'
    conditions:
    - type: HeadPodReady
      status: 'True'
      reason: HeadPodRunningAndReady
      message: ''
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: RayClusterProvisioned
      status: 'True'
      reason: AllPodRunningAndReadyFirstTime
      message: Every pod has come up once
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: RayClusterSuspended
      status: 'False'
      reason: RayClusterSuspended
      message: ''
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: RayClusterSuspending
      status: 'False'
      reason: RayClusterSuspending
      message: ''
      lastTransitionTime: '2026-03-11T08:15:00Z'
---
apiVersion: ray.io/v1
kind: RayJob
source: ray-project/kuberay ray-operator/apis/ray/v1/rayjob_types.go
failing:
- status:
    jobId: train-q8z2d
    jobStatus: FAILED
    jobDeploymentStatus: Failed
    reason: AppFailed
    message: The entry point exited with code 1
    failed: 1
    succeeded: 0
    startTime: '2026-03-11T08:02:00Z'
    endTime: '2026-03-11T08:15:00Z'
    rayClusterName: train-5hx7c
    rayClusterStatus:
      desiredWorkerReplicas: 2
      minWorkerReplicas: 1
      maxWorkerReplicas: 4
      desiredCPU: '6'
      desiredMemory: 12Gi
      observedGeneration: 1
      lastUpdateTime: '2026-03-11T08:15:00Z'
      state: ready
      readyWorkerReplicas: 2
      availableWorkerReplicas: 2
      stateTransitionTimes:
        ready: '2026-03-11T08:02:00Z'
      conditions:
      - type: HeadPodReady
        status: 'True'
        reason: HeadPodRunningAndReady
        message: ''
        lastTransitionTime: '2026-03-11T08:15:00Z'
      - type: RayClusterProvisioned
        status: 'True'
        reason: AllPodRunningAndReadyFirstTime
        message: Every pod has come up once
        lastTransitionTime: '2026-03-11T08:15:00Z'
      - type: RayClusterSuspended
        status: 'False'
        reason: RayClusterSuspended
        message: ''
        lastTransitionTime: '2026-03-11T08:15:00Z'
      - type: RayClusterSuspending
        status: 'False'
        reason: RayClusterSuspending
        message: ''
        lastTransitionTime: '2026-03-11T08:15:00Z'
- status:
    jobDeploymentStatus: ValidationFailed
    reason: ValidationFailed
    message: Neither a cluster spec nor a cluster selector is given
healthy:
- status:
    jobId: train-k4w6n
    jobStatus: SUCCEEDED
    jobDeploymentStatus: Complete
    message: The entry point exited with code 0
    failed: 0
    succeeded: 1
    startTime: '2026-03-11T08:02:00Z'
    endTime: '2026-03-11T08:15:00Z'
    rayClusterName: train-2pn9v
    rayClusterStatus:
      desiredWorkerReplicas: 2
      minWorkerReplicas: 1
      maxWorkerReplicas: 4
      desiredCPU: '6'
      desiredMemory: 12Gi
      observedGeneration: 1
      lastUpdateTime: '2026-03-11T08:15:00Z'
      state: ready
      readyWorkerReplicas: 2
      availableWorkerReplicas: 2
      stateTransitionTimes:
        ready: '2026-03-11T08:02:00Z'
      conditions:
      - type: HeadPodReady
        status: 'True'
        reason: HeadPodRunningAndReady
        message: ''
        lastTransitionTime: '2026-03-11T08:15:00Z'
      - type: RayClusterProvisioned
        status: 'True'
        reason: AllPodRunningAndReadyFirstTime
        message: Every pod has come up once
        lastTransitionTime: '2026-03-11T08:15:00Z'
      - type: RayClusterSuspended
        status: 'False'
        reason: RayClusterSuspended
        message: ''
        lastTransitionTime: '2026-03-11T08:15:00Z'
      - type: RayClusterSuspending
        status: 'False'
        reason: RayClusterSuspending
        message: ''
        lastTransitionTime: '2026-03-11T08:15:00Z'
---
apiVersion: ray.io/v1
kind: RayService
source: ray-project/kuberay ray-operator/apis/ray/v1/rayservice_types.go
failing:
- generation: 1
  status:
    observedGeneration: 1
    activeServiceStatus:
      rayClusterName: rank-8c2lf
      applicationStatuses:
        rank:
          status: UNHEALTHY
          message: Replicas of Ranker do not pass their checks
          serveDeploymentStatuses:
            Ranker:
              status: UNHEALTHY
    conditions:
    - type: Ready
      status: 'False'
      reason: ZeroServeEndpoints
      message: No pod serves traffic any more
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: UpgradeInProgress
      status: 'False'
      reason: NoPendingCluster
      message: Only the active cluster exists
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- generation: 1
  status:
    observedGeneration: 1
    serviceStatus: Running
    numServeEndpoints: 3
    activeServiceStatus:
      rayClusterName: rank-8c2lf
      applicationStatuses:
        rank:
          status: RUNNING
          serveDeploymentStatuses:
            Ranker:
              status: HEALTHY
      rayClusterStatus:
        desiredWorkerReplicas: 2
        minWorkerReplicas: 1
        maxWorkerReplicas: 4
        desiredCPU: '6'
        desiredMemory: 12Gi
        observedGeneration: 1
        lastUpdateTime: '2026-03-11T08:15:00Z'
        state: ready
        readyWorkerReplicas: 2
        availableWorkerReplicas: 2
        stateTransitionTimes:
          ready: '2026-03-11T08:02:00Z'
        conditions:
        - type: HeadPodReady
          status: 'True'
          reason: HeadPodRunningAndReady
          message: ''
          lastTransitionTime: '2026-03-11T08:15:00Z'
        - type: RayClusterProvisioned
          status: 'True'
          reason: AllPodRunningAndReadyFirstTime
          message: Every pod has come up once
          lastTransitionTime: '2026-03-11T08:15:00Z'
        - type: RayClusterSuspended
          status: 'False'
          reason: RayClusterSuspended
          message: ''
          lastTransitionTime: '2026-03-11T08:15:00Z'
        - type: RayClusterSuspending
          status: 'False'
          reason: RayClusterSuspending
          message: ''
          lastTransitionTime: '2026-03-11T08:15:00Z'
    pendingServiceStatus:
      rayClusterStatus:
        desiredCPU: '0'
        desiredMemory: '0'
        head: {}
    conditions:
    - type: Ready
      status: 'True'
      reason: NonZeroServeEndpoints
      message: Three pods serve traffic
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: UpgradeInProgress
      status: 'False'
      reason: NoPendingCluster
      message: Only the active cluster exists
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
