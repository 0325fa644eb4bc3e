apiVersion: scylla.scylladb.com/v1
kind: ScyllaCluster
source: scylladb/scylla-operator pkg/api/scylla/v1/types_cluster.go
failing:
- generation: 2
  status:
    observedGeneration: 2
    members: 3
    readyMembers: 3
    availableMembers: 3
    rackCount: 1
    racks:
      a:
        version: 6.2.0
        members: 3
        readyMembers: 3
        availableMembers: 3
        updatedMembers: 3
        stale: false
    conditions:
    - type: ServiceAccountControllerProgressing
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: ServiceAccountControllerDegraded
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: RoleBindingControllerProgressing
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: RoleBindingControllerDegraded
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: AgentTokenControllerProgressing
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: AgentTokenControllerDegraded
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: CertControllerProgressing
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: CertControllerDegraded
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: ConfigControllerProgressing
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: ConfigControllerDegraded
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: StatefulSetControllerProgressing
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: StatefulSetControllerDegraded
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: ServiceControllerProgressing
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: ServiceControllerDegraded
      status: 'True'
      reason: Error
      message: The quota on services in this namespace is used up
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: PDBControllerProgressing
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: PDBControllerDegraded
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: IngressControllerProgressing
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: IngressControllerDegraded
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: JobControllerProgressing
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: JobControllerDegraded
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: ScyllaDBDatacenterControllerProgressing
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: ScyllaDBDatacenterControllerDegraded
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: ScyllaDBManagerTaskControllerProgressing
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: ScyllaDBManagerTaskControllerDegraded
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: StatefulSetControllerAvailable
      status: 'True'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Available
      status: 'True'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Progressing
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Degraded
      status: 'True'
      reason: Error
      message: The quota on services in this namespace is used up
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- generation: 2
  status:
    observedGeneration: 2
    members: 3
    readyMembers: 3
    availableMembers: 3
    rackCount: 1
    racks:
      a:
        version: 6.2.0
        members: 3
        readyMembers: 3
        availableMembers: 3
        updatedMembers: 3
        stale: false
    conditions:
    - type: ServiceAccountControllerProgressing
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: ServiceAccountControllerDegraded
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: RoleBindingControllerProgressing
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: RoleBindingControllerDegraded
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: AgentTokenControllerProgressing
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: AgentTokenControllerDegraded
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: CertControllerProgressing
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: CertControllerDegraded
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: ConfigControllerProgressing
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: ConfigControllerDegraded
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: StatefulSetControllerProgressing
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: StatefulSetControllerDegraded
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: ServiceControllerProgressing
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: ServiceControllerDegraded
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: PDBControllerProgressing
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: PDBControllerDegraded
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: IngressControllerProgressing
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: IngressControllerDegraded
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: JobControllerProgressing
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: JobControllerDegraded
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: ScyllaDBDatacenterControllerProgressing
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: ScyllaDBDatacenterControllerDegraded
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: ScyllaDBManagerTaskControllerProgressing
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: ScyllaDBManagerTaskControllerDegraded
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: StatefulSetControllerAvailable
      status: 'True'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Available
      status: 'True'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Progressing
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Degraded
      status: 'False'
      reason: AsExpected
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
