apiVersion: crdb.cockroachlabs.com/v1alpha1
kind: CrdbCluster
source: cockroachdb/cockroach-operator apis/v1alpha1/cluster_types.go
failing:
- status:
    clusterStatus: Failed
    operatorActions:
    - type: VersionCheckerAction
      status: Failed
      lastTransitionTime: '2026-03-11T08:15:00Z'
      message: v19.0.9 is not among the supported versions
    conditions:
    - type: Initialized
      status: 'False'
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: CrdbVersionChecked
      status: 'False'
      lastTransitionTime: '2026-03-11T08:15:00Z'
- status:
    clusterStatus: Failed
    version: v24.2.2
    operatorActions:
    - type: ResizePVC
      status: Failed
      lastTransitionTime: '2026-03-11T08:15:00Z'
      message: The storage class does not allow volumes to grow
    conditions:
    - type: Initialized
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: CrdbVersionChecked
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: CertificateGenerated
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- status:
    clusterStatus: Finished
    version: v24.2.2
    crdbcontainerimage: cockroachdb/cockroach:v24.2.2
    operatorActions:
    - type: Initialize
      status: Finished
      lastTransitionTime: '2026-03-11T08:15:00Z'
    conditions:
    - type: Initialized
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: CrdbVersionChecked
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: CertificateGenerated
      status: 'True'
      lastTransitionTime: '2026-03-11T08:15:00Z'
