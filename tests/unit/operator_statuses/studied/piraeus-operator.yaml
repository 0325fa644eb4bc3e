apiVersion: piraeus.io/v1
kind: LinstorCluster
source: piraeusdatastore/piraeus-operator api/v1/linstorcluster_types.go
failing:
- generation: 1
  status:
    conditions:
    - type: Applied
      status: 'True'
      reason: AsExpected
      message: Manifests are in place
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Available
      status: 'False'
      reason: Error
      message: Connection to linstor-controller:3370 was refused
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Configured
      status: Unknown
      reason: Unknown
      message: Cannot talk to the controller
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
- generation: 1
  status:
    conditions:
    - type: Applied
      status: 'False'
      reason: Error
      message: A patch in the spec targets a path that is not there
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Available
      status: 'True'
      reason: AsExpected
      message: The controller answers
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Configured
      status: 'True'
      reason: AsExpected
      message: Settings match
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- generation: 1
  status:
    conditions:
    - type: Applied
      status: 'True'
      reason: AsExpected
      message: Manifests are in place
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Available
      status: 'True'
      reason: AsExpected
      message: The controller answers
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Configured
      status: 'True'
      reason: AsExpected
      message: Settings match
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
---
apiVersion: piraeus.io/v1
kind: LinstorSatellite
source: piraeusdatastore/piraeus-operator api/v1/linstorsatellite_types.go
failing:
- generation: 1
  status:
    conditions:
    - type: Applied
      status: 'True'
      reason: AsExpected
      message: Manifests are in place
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Available
      status: 'True'
      reason: AsExpected
      message: The node is connected
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Configured
      status: 'False'
      reason: Error
      message: Device /dev/sdc for pool fast is absent
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- generation: 1
  status:
    conditions:
    - type: Applied
      status: 'True'
      reason: AsExpected
      message: Manifests are in place
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Available
      status: 'True'
      reason: AsExpected
      message: The node is connected
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Configured
      status: 'True'
      reason: AsExpected
      message: Storage pools match
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
