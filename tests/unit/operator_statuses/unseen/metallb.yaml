apiVersion: metallb.io/v1beta1
kind: ConfigurationState
source: metallb/metallb api/v1beta1/configurationstate_types.go
failing:
- status:
    result: Invalid
    errorSummary: Pools lan and dmz share addresses
    conditions:
    - type: poolReconcilerValid
      status: 'False'
      reason: ConfigurationError
      message: Pools lan and dmz share addresses
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- status:
    result: Valid
    conditions:
    - type: poolReconcilerValid
      status: 'True'
      reason: Reconciled
      message: ''
      lastTransitionTime: '2026-03-11T08:15:00Z'
- status:
    result: Valid
    conditions:
    - type: configReconcilerValid
      status: 'True'
      reason: Reconciled
      message: ''
      lastTransitionTime: '2026-03-11T08:15:00Z'
