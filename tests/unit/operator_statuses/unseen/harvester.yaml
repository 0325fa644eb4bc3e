apiVersion: harvesterhci.io/v1beta1
kind: VirtualMachineImage
source: harvester/harvester pkg/apis/harvesterhci.io/v1beta1/image.go
failing:
- spec:
    retry: 3
  status:
    failed: 4
    lastFailedTime: '2026-03-11T08:15:00Z'
    appliedUrl: https://images.example.com/leap.qcow2
    conditions:
    - type: Imported
      status: 'False'
      reason: Importing
      message: The download URL answers 404, also after 3 retries
      lastUpdateTime: '2026-03-11T08:15:00Z'
    - type: Initialized
      status: 'True'
      reason: Initialized
      lastUpdateTime: '2026-03-11T08:15:00Z'
    - type: RetryLimitExceeded
      status: 'True'
      message: The download URL answers 404, also after 3 retries
      lastUpdateTime: '2026-03-11T08:15:00Z'
healthy:
- status:
    failed: 0
    progress: 100
    size: 661585920
    virtualSize: 10737418240
    storageClassName: longhorn-image-7kq2d
    conditions:
    - type: Imported
      status: 'True'
      reason: Imported
      lastUpdateTime: '2026-03-11T08:15:00Z'
    - type: Initialized
      status: 'True'
      reason: Initialized
      lastUpdateTime: '2026-03-11T08:15:00Z'
    - type: RetryLimitExceeded
      status: 'False'
      lastUpdateTime: '2026-03-11T08:15:00Z'
---
apiVersion: harvesterhci.io/v1beta1
kind: VirtualMachineBackup
source: harvester/harvester pkg/apis/harvesterhci.io/v1beta1/backup.go
failing:
- status:
    readyToUse: false
    error:
      time: '2026-03-11T08:15:00Z'
      message: The backup target cannot be mounted
    sourceUID: a91e64d3-27fb-4e08-b5c2-6d3f80c7e1a4
    conditions:
    - type: InProgress
      status: 'False'
      reason: Error
      message: The backup target cannot be mounted
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Ready
      status: 'False'
      message: The backup is not usable
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- status:
    readyToUse: true
    progress: 100
    creationTime: '2026-03-11T08:15:00Z'
    sourceUID: a91e64d3-27fb-4e08-b5c2-6d3f80c7e1a4
    conditions:
    - type: InProgress
      status: 'False'
      message: Nothing is left to do
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Ready
      status: 'True'
      message: The backup is usable
      lastTransitionTime: '2026-03-11T08:15:00Z'
---
apiVersion: harvesterhci.io/v1beta1
kind: Addon
source: harvester/harvester pkg/apis/harvesterhci.io/v1beta1/addon.go
failing:
- spec:
    enabled: true
  status:
    status: AddonEnabling
    conditions:
    - type: Completed
      status: 'False'
      lastUpdateTime: '2026-03-11T08:15:00Z'
    - type: InProgress
      status: 'False'
      lastUpdateTime: '2026-03-11T08:15:00Z'
    - type: OperationFailed
      status: 'True'
      reason: Error
      message: The chart install job used up its retries
      lastUpdateTime: '2026-03-11T08:15:00Z'
healthy:
- spec:
    enabled: true
  status:
    status: AddonDeploySuccessful
    conditions:
    - type: Completed
      status: 'True'
      lastUpdateTime: '2026-03-11T08:15:00Z'
    - type: InProgress
      status: 'False'
      lastUpdateTime: '2026-03-11T08:15:00Z'
    - type: OperationFailed
      status: 'False'
      lastUpdateTime: '2026-03-11T08:15:00Z'
