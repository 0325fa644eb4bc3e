apiVersion: machine.openshift.io/v1beta1
kind: Machine
source: openshift/machine-api-operator vendor/github.com/openshift/api/machine/v1beta1/types_machine.go
failing:
- status:
    phase: Failed
    errorReason: InvalidConfiguration
    errorMessage: The zone does not offer instance type m9.huge
    lastUpdated: '2026-03-11T08:15:00Z'
    conditions:
    - type: Drainable
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Terminable
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: InstanceExists
      status: 'False'
      reason: InstanceNotCreated
      message: There is no instance yet
      lastTransitionTime: '2026-03-11T08:15:00Z'
      severity: Warning
- status:
    phase: Failed
    errorMessage: The instance was removed outside the cluster
    nodeRef:
      kind: Node
      name: worker-a-x4k7p
      uid: a91e64d3-27fb-4e08-b5c2-6d3f80c7e1a4
    lastUpdated: '2026-03-11T08:15:00Z'
    conditions:
    - type: Drainable
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Terminable
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: InstanceExists
      status: 'False'
      reason: InstanceMissing
      message: The cloud no longer lists the instance
      lastTransitionTime: '2026-03-11T08:15:00Z'
      severity: Warning
healthy:
- status:
    phase: Running
    nodeRef:
      kind: Node
      name: worker-a-x4k7p
      uid: a91e64d3-27fb-4e08-b5c2-6d3f80c7e1a4
    addresses:
    - type: InternalIP
      address: 10.0.12.7
    lastUpdated: '2026-03-11T08:15:00Z'
    providerStatus:
      instanceId: i-0b7c41d9e2f35a680
      instanceState: running
      conditions:
      - type: MachineCreation
        status: 'True'
        reason: MachineCreationSucceeded
        message: The instance was launched
        lastTransitionTime: '2026-03-11T08:15:00Z'
    conditions:
    - type: Drainable
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Terminable
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: InstanceExists
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
---
apiVersion: machine.openshift.io/v1beta1
kind: MachineHealthCheck
source: openshift/machine-api-operator vendor/github.com/openshift/api/machine/v1beta1/types_machinehealthcheck.go
failing:
- status:
    expectedMachines: 6
    currentHealthy: 2
    remediationsAllowed: 0
    conditions:
    - type: RemediationAllowed
      status: 'False'
      reason: TooManyUnhealthy
      message: 4 of 6 machines are unwell, which is past the limit for repairs
      lastTransitionTime: '2026-03-11T08:15:00Z'
      severity: Warning
healthy:
- status:
    expectedMachines: 6
    currentHealthy: 6
    remediationsAllowed: 2
    conditions:
    - type: RemediationAllowed
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
