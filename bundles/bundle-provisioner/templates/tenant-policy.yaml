{{- if .Values.tenantPolicy.enabled }}
{{- /* The API server allows a policy 28 questions to its authorizer, and an expression two. */}}
{{- $mostReads := 24 }}
{{- /* The garbage collector takes finalizers off a deleted bundle. */}}
{{- $exempt := concat (list "system:serviceaccount:kube-system:generic-garbage-collector" "system:kube-controller-manager") (.Values.tenantPolicy.exemptUsers | default list) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ .Release.Name }}-tenants
  labels:
    {{- include "controller.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [core.rukpak.io]
      apiVersions: ["*"]
      resources: [bundledeployments, bundledeployments/status]
      operations: [CREATE, UPDATE, DELETE]
  matchConditions:
  - name: is-not-exempt
    expression: {{ printf "!(request.userInfo.username in %s)" (toJson $exempt) | toJson }}
  {{- /* Whoever may act as the controller is an administrator already. */}}
  - name: is-no-administrator
    expression: >-
      !authorizer.group('').resource('serviceaccounts').namespace('{{ .Release.Namespace }}')
      .name('{{ .Release.Name }}').check('impersonate').allowed()
  variables:
  {{- range $name, $object := dict "oldAccount" "oldObject" "newAccount" "object" }}
  - name: {{ $name }}
    expression: >-
      {{ $object }} == null ? [] :
      [string({{ $object }}.spec.installNamespace), string({{ $object }}.spec.?serviceAccountName.orValue(''))]
  {{- end }}
  {{- /* Each is a field, a kind, a namespace and a name. An edit that leaves them and their use alone needs none. */}}
  - name: reads
    expression: >-
      object == null || (oldObject != null && object.spec.source == oldObject.spec.source
      && object.spec.?config == oldObject.spec.?config && object.spec.?notify == oldObject.spec.?notify) ? [] : (
      [['source.http.auth', 'Secret', '', string(object.spec.source.?http.?auth.?secret.?name.orValue(''))],
      ['source.git.auth', 'Secret', '', string(object.spec.source.?git.?auth.?secret.?name.orValue(''))],
      ['source.helm.auth', 'Secret', '', string(object.spec.source.?helm.?auth.?secret.?name.orValue(''))],
      ['source.verify.cosign', 'Secret', '', string(object.spec.source.?verify.?cosign.?secret.?name.orValue(''))],
      ['source.verify.provenance', 'Secret', '', string(object.spec.source.?verify.?provenance.?secret.?name.orValue(''))],
      ['source.verify.git', 'Secret', '', string(object.spec.source.?verify.?git.?secret.?name.orValue(''))],
      ['source.image.pullSecret', 'Secret', '', string(object.spec.source.?image.?pullSecret.orValue(''))]]
      + object.spec.source.?configMaps.orValue([]).map(entry,
      ['source.configMaps', 'ConfigMap', '', string(entry.configMap.name)])
      + object.spec.?notify.orValue([]).map(entry, ['notify', 'Secret', '', string(entry.secret.name)])
      + object.spec.?config.?valuesFrom.orValue([]).map(entry, has(entry.secret)
      ? ['config.valuesFrom', 'Secret', string(entry.secret.?namespace.orValue('')), string(entry.secret.name)]
      : ['config.valuesFrom', 'ConfigMap', string(entry.configMap.?namespace.orValue('')), string(entry.configMap.name)])
      ).map(read, read[3] != '', [read[0], read[1], read[2] == '' ? '{{ .Release.Namespace }}' : read[2], read[3]])
  validations:
  - expression: request.?subResource.orValue('') == ''
    message: only the controller writes a bundle's status
    reason: Forbidden
  - expression: {{ include "tenants.mayUse" "variables.oldAccount" | toJson }}
    messageExpression: >-
      'this bundle belongs to another team: ' + (variables.oldAccount[1] == ''
      ? 'it has no serviceAccountName, so only an administrator may change or delete it'
      : 'you may not impersonate its ServiceAccount ' + variables.oldAccount.join('/'))
      + '. If yours is a new bundle, give it another name'
    reason: Forbidden
  - expression: {{ include "tenants.mayUse" "variables.newAccount" | toJson }}
    messageExpression: >-
      'spec.serviceAccountName: ' + (variables.newAccount[1] == '' ? 'without one the bundle would have the rights of the controller'
      : 'you may not impersonate the ServiceAccount ' + variables.newAccount.join('/'))
      + '; name an account of your own in installNamespace'
    reason: Forbidden
  {{- /* With one, a bundle could hold up the deletion of its owner. */}}
  - expression: >-
      object == null || object.metadata.?ownerReferences.orValue([]).all(owner,
      !owner.?blockOwnerDeletion.orValue(false) || (oldObject != null && owner in oldObject.metadata.?ownerReferences.orValue([])))
    message: "metadata.ownerReferences: a tenant's bundle may not block its owner's deletion; remove blockOwnerDeletion"
    reason: Forbidden
  - expression: size(variables.reads) <= {{ $mostReads }}
    message: a tenant's bundle may name at most {{ $mostReads }} Secrets and ConfigMaps; put their content into fewer
  {{- range $index := until $mostReads }}
  {{- $read := printf "variables.reads[%d]" $index }}
  - expression: >-
      size(variables.reads) <= {{ $index }} || authorizer.group('').resource({{ $read }}[1].lowerAscii() + 's')
      .namespace({{ $read }}[2]).name({{ $read }}[3]).check('get').allowed()
    messageExpression: >-
      'spec.%s: you may not read the %s %s/%s, so your bundle may not use it'.format({{ $read }})
    reason: Forbidden
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ .Release.Name }}-tenants
  labels:
    {{- include "controller.labels" . | nindent 4 }}
    {{- /* By this the controller knows that a bundle with an account may be a tenant's. */}}
    core.rukpak.io/tenant-policy: "true"
spec:
  policyName: {{ .Release.Name }}-tenants
  validationActions: [Deny]
{{- end }}

{{- define "tenants.mayUse" -}}
size({{ . }}) == 0 || ({{ . }}[1] != '' && (request.userInfo.username == 'system:serviceaccount:' + {{ . }}.join(':') || authorizer.group('').resource('serviceaccounts').namespace({{ . }}[0]).name({{ . }}[1]).check('impersonate').allowed()))
{{- end }}
