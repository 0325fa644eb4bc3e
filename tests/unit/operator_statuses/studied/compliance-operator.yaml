apiVersion: compliance.openshift.io/v1alpha1
kind: ComplianceScan
source: ComplianceAsCode/compliance-operator pkg/apis/compliance/v1alpha1/compliancescan_types.go
failing:
- status:
    phase: DONE
    result: ERROR
    errormsg: The scanner found no profile with the given id in the content
    startTimestamp: '2026-03-11T08:02:00Z'
    endTimestamp: '2026-03-11T08:15:00Z'
    conditions:
    - type: Processing
      status: 'False'
      reason: NotRunning
      message: No scanner is active
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Ready
      status: 'True'
      reason: Done
      message: The run has ended
      lastTransitionTime: '2026-03-11T08:15:00Z'
- status:
    phase: DONE
    result: ERROR
    errormsg: Host is not a known scan type
    endTimestamp: '2026-03-11T08:15:00Z'
    conditions:
    - type: Ready
      status: 'False'
      reason: Invalid
      message: The scan settings were rejected
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- status:
    phase: DONE
    result: COMPLIANT
    remainingRetries: 3
    resultsStorage:
      name: cis
      namespace: openshift-compliance
    startTimestamp: '2026-03-11T08:02:00Z'
    endTimestamp: '2026-03-11T08:15:00Z'
    conditions:
    - type: Processing
      status: 'False'
      reason: NotRunning
      message: No scanner is active
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Ready
      status: 'True'
      reason: Done
      message: The run has ended
      lastTransitionTime: '2026-03-11T08:15:00Z'
---
apiVersion: compliance.openshift.io/v1alpha1
kind: ProfileBundle
source: ComplianceAsCode/compliance-operator pkg/apis/compliance/v1alpha1/profilebundle_types.go
failing:
- status:
    dataStreamStatus: INVALID
    errorMessage: The content image cannot be pulled
    conditions:
    - type: Ready
      status: 'False'
      reason: Invalid
      message: The content could not be read
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- status:
    dataStreamStatus: VALID
    conditions:
    - type: Ready
      status: 'True'
      reason: Valid
      message: Profiles were extracted
      lastTransitionTime: '2026-03-11T08:15:00Z'
---
apiVersion: compliance.openshift.io/v1alpha1
kind: TailoredProfile
source: ComplianceAsCode/compliance-operator pkg/apis/compliance/v1alpha1/tailoredprofile_types.go
failing:
- status:
    state: ERROR
    errorMessage: Rule ocp4-audit-log-forward does not exist
    outputRef:
      name: ''
      namespace: ''
healthy:
- status:
    state: READY
    id: xccdf_compliance.openshift.io_profile_cis-lite
    outputRef:
      name: cis-lite-tp
      namespace: openshift-compliance
