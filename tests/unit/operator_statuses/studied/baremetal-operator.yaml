apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
source: metal3-io/baremetal-operator apis/metal3.io/v1alpha1/baremetalhost_types.go
failing:
- generation: 2
  status:
    operationalStatus: error
    errorType: registration error
    errorCount: 5
    errorMessage: The BMC turned down the user name and password
    poweredOn: false
    provisioning:
      state: registering
      ID: 5d0c7a52-81be-4c1f-9a37-0e6b1f2d4c88
    conditions:
    - type: Manageable
      status: 'False'
      reason: RegistrationFailed
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: AvailableForProvisioning
      status: 'False'
      reason: NotAvailable
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Provisioned
      status: 'False'
      reason: NotProvisioned
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Ready
      status: 'False'
      reason: Error
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Progressing
      status: 'True'
      reason: Registering
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Healthy
      status: Unknown
      reason: Unknown
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
- generation: 2
  status:
    operationalStatus: OK
    errorCount: 0
    errorMessage: ''
    poweredOn: true
    provisioning:
      state: provisioned
      ID: 5d0c7a52-81be-4c1f-9a37-0e6b1f2d4c88
    conditions:
    - type: Manageable
      status: 'True'
      reason: Manageable
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: AvailableForProvisioning
      status: 'False'
      reason: NotAvailable
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Provisioned
      status: 'True'
      reason: Provisioned
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Ready
      status: 'True'
      reason: Provisioned
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Progressing
      status: 'False'
      reason: NotProgressing
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Healthy
      status: 'False'
      reason: CriticalError
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- generation: 2
  status:
    operationalStatus: OK
    errorCount: 0
    errorMessage: ''
    poweredOn: true
    provisioning:
      state: provisioned
      ID: 5d0c7a52-81be-4c1f-9a37-0e6b1f2d4c88
      bootMode: UEFI
    conditions:
    - type: Manageable
      status: 'True'
      reason: Manageable
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: AvailableForProvisioning
      status: 'False'
      reason: NotAvailable
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Provisioned
      status: 'True'
      reason: Provisioned
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Ready
      status: 'True'
      reason: Provisioned
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Progressing
      status: 'False'
      reason: NotProgressing
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Healthy
      status: Unknown
      reason: Unknown
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
- generation: 2
  status:
    operationalStatus: OK
    errorCount: 0
    errorMessage: ''
    poweredOn: false
    provisioning:
      state: available
      ID: 5d0c7a52-81be-4c1f-9a37-0e6b1f2d4c88
    conditions:
    - type: Manageable
      status: 'True'
      reason: Manageable
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: AvailableForProvisioning
      status: 'True'
      reason: Available
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Provisioned
      status: 'False'
      reason: NotProvisioned
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Ready
      status: 'False'
      reason: NotProvisioned
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Progressing
      status: 'False'
      reason: NotProgressing
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Healthy
      status: 'True'
      reason: Healthy
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
---
apiVersion: metal3.io/v1alpha1
kind: HostFirmwareSettings
source: metal3-io/baremetal-operator apis/metal3.io/v1alpha1/hostfirmwaresettings_types.go
failing:
- generation: 2
  spec:
    settings:
      ProcTurboMode: Maybe
  status:
    settings:
      ProcTurboMode: Enabled
    lastUpdated: '2026-03-11T08:15:00Z'
    conditions:
    - type: ChangeDetected
      status: 'True'
      reason: Success
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Valid
      status: 'False'
      reason: ConfigurationError
      message: ProcTurboMode cannot be Maybe
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- generation: 2
  status:
    settings:
      ProcTurboMode: Enabled
    lastUpdated: '2026-03-11T08:15:00Z'
    conditions:
    - type: Valid
      status: 'True'
      reason: Success
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: ChangeDetected
      status: 'False'
      reason: Success
      message: ''
      observedGeneration: 2
      lastTransitionTime: '2026-03-11T08:15:00Z'
