apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
source: open-policy-agent/gatekeeper charts/gatekeeper/crds/constrainttemplate-customresourcedefinition.yaml
failing:
- generation: 1
  status:
    created: false
    byPod:
    - id: gatekeeper-audit-6c9f7-x2k4q
      observedGeneration: 1
      operations:
      - audit
      - mutation-status
      - status
      templateUID: 5d0c7a52-81be-4c1f-9a37-0e6b1f2d4c88
      errors:
      - code: ingest_error
        message: The Rego on line 9 calls a function that is not defined
    - id: gatekeeper-controller-manager-58d4b-7hpwm
      observedGeneration: 1
      operations:
      - mutation-webhook
      - webhook
      templateUID: 5d0c7a52-81be-4c1f-9a37-0e6b1f2d4c88
      errors:
      - code: ingest_error
        message: The Rego on line 9 calls a function that is not defined
healthy:
- generation: 1
  status:
    created: true
    byPod:
    - id: gatekeeper-audit-6c9f7-x2k4q
      observedGeneration: 1
      operations:
      - audit
      - mutation-status
      - status
      templateUID: 5d0c7a52-81be-4c1f-9a37-0e6b1f2d4c88
    - id: gatekeeper-controller-manager-58d4b-7hpwm
      observedGeneration: 1
      operations:
      - mutation-webhook
      - webhook
      templateUID: 5d0c7a52-81be-4c1f-9a37-0e6b1f2d4c88
---
apiVersion: mutations.gatekeeper.sh/v1
kind: Assign
source: open-policy-agent/gatekeeper apis/mutations/v1/assign_types.go
failing:
- generation: 1
  status:
    byPod:
    - id: gatekeeper-audit-6c9f7-x2k4q
      observedGeneration: 1
      operations:
      - audit
      - mutation-status
      - status
      mutatorUID: 5d0c7a52-81be-4c1f-9a37-0e6b1f2d4c88
      errors:
      - type: ErrConflictingSchema
        message: Another mutator treats spec.containers as an object and this one as a list
    - id: gatekeeper-controller-manager-58d4b-7hpwm
      observedGeneration: 1
      operations:
      - mutation-webhook
      - webhook
      mutatorUID: 5d0c7a52-81be-4c1f-9a37-0e6b1f2d4c88
      errors:
      - type: ErrConflictingSchema
        message: Another mutator treats spec.containers as an object and this one as a list
healthy:
- generation: 1
  status:
    byPod:
    - id: gatekeeper-audit-6c9f7-x2k4q
      observedGeneration: 1
      operations:
      - audit
      - mutation-status
      - status
      mutatorUID: 5d0c7a52-81be-4c1f-9a37-0e6b1f2d4c88
      enforced: true
    - id: gatekeeper-controller-manager-58d4b-7hpwm
      observedGeneration: 1
      operations:
      - mutation-webhook
      - webhook
      mutatorUID: 5d0c7a52-81be-4c1f-9a37-0e6b1f2d4c88
      enforced: true
