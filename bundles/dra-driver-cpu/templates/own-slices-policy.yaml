# RBAC cannot limit a pod to its own node's ResourceSlices. The pod's token names its node, so this can.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ printf "%s-own-slices" (include "driver.name" .) | quote }}
  labels:
    {{- include "driver.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [resource.k8s.io]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE, DELETE]
      resources: [resourceslices]
  matchConditions:
  - name: is-the-plugin
    expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ include "driver.name" . }}'
  variables:
  - name: node
    expression: request.userInfo.extra[?'authentication.kubernetes.io/node-name'][0].orValue('')
  validations:
  - expression: >-
      variables.node != '' && [dyn(object), dyn(oldObject)].all(slice, slice == null ||
      (slice.spec.?nodeName.orValue('') == variables.node && slice.spec.driver == 'dra.cpu'))
    message: the CPU driver's pod may change only the dra.cpu ResourceSlices of its own node
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ printf "%s-own-slices" (include "driver.name" .) | quote }}
  labels:
    {{- include "driver.labels" . | nindent 4 }}
spec:
  policyName: {{ printf "%s-own-slices" (include "driver.name" .) | quote }}
  validationActions: [Deny]
