apiVersion: forklift.konveyor.io/v1beta1
kind: Provider
source: kubev2v/forklift pkg/apis/forklift/v1beta1/provider.go
failing:
- generation: 1
  status:
    phase: ConnectionFailed
    observedGeneration: 1
    conditions:
    - type: ConnectionTestFailed
      status: 'True'
      reason: Tested
      message: vCenter gave no answer on port 443
      lastTransitionTime: '2026-03-11T08:15:00Z'
      category: Critical
- generation: 1
  status:
    phase: ValidationFailed
    observedGeneration: 1
    conditions:
    - type: SecretNotValid
      status: 'True'
      reason: DataErr
      message: The secret lacks a key
      lastTransitionTime: '2026-03-11T08:15:00Z'
      category: Critical
      items:
      - password
healthy:
- generation: 1
  status:
    phase: Ready
    observedGeneration: 1
    conditions:
    - type: ConnectionTestSucceeded
      status: 'True'
      reason: Tested
      message: Login worked
      lastTransitionTime: '2026-03-11T08:15:00Z'
      category: Required
    - type: Validated
      status: 'True'
      reason: Completed
      message: Checks are done
      lastTransitionTime: '2026-03-11T08:15:00Z'
      category: Advisory
    - type: InventoryCreated
      status: 'True'
      reason: Completed
      message: Machines are listed
      lastTransitionTime: '2026-03-11T08:15:00Z'
      category: Required
    - type: Ready
      status: 'True'
      message: Usable in plans
      lastTransitionTime: '2026-03-11T08:15:00Z'
      category: Required
- generation: 1
  status:
    phase: Ready
    observedGeneration: 1
    conditions:
    - type: ConnectionInsecure
      status: 'True'
      reason: SkipTLSVerification
      message: Certificate checks are off by choice
      lastTransitionTime: '2026-03-11T08:15:00Z'
      category: Warn
    - type: ConnectionTestSucceeded
      status: 'True'
      reason: Tested
      message: Login worked
      lastTransitionTime: '2026-03-11T08:15:00Z'
      category: Required
    - type: Validated
      status: 'True'
      reason: Completed
      message: Checks are done
      lastTransitionTime: '2026-03-11T08:15:00Z'
      category: Advisory
    - type: InventoryCreated
      status: 'True'
      reason: Completed
      message: Machines are listed
      lastTransitionTime: '2026-03-11T08:15:00Z'
      category: Required
    - type: Ready
      status: 'True'
      message: Usable in plans
      lastTransitionTime: '2026-03-11T08:15:00Z'
      category: Required
---
apiVersion: forklift.konveyor.io/v1beta1
kind: NetworkMap
source: kubev2v/forklift pkg/apis/forklift/v1beta1/mapping.go
failing:
- generation: 1
  status:
    observedGeneration: 1
    conditions:
    - type: DestinationNetworkNotValid
      status: 'True'
      reason: NotFound
      message: A target attachment does not exist
      lastTransitionTime: '2026-03-11T08:15:00Z'
      category: Critical
      items:
      - vms/vlan40
healthy:
- generation: 1
  status:
    references:
    - id: network-14
      name: VM Network
    observedGeneration: 1
    conditions:
    - type: Ready
      status: 'True'
      message: Usable in plans
      lastTransitionTime: '2026-03-11T08:15:00Z'
      category: Required
