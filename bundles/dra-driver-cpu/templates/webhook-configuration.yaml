{{- if .Values.webhook.enabled }}
{{- $name := include "webhook.name" . }}
{{- $trusted := "" }}
{{- if not .Values.webhook.certManager.enabled }}
{{- /* The certificate is made here because the Secret and the configuration must agree on its authority. */}}
{{- $generation := toString .Values.webhook.certificateGeneration }}
{{- $live := lookup "v1" "Secret" .Release.Namespace (include "webhook.secret" .) }}
{{- $data := dig "data" dict $live }}
{{- $complete := and (get $data "ca.crt") (get $data "tls.crt") (get $data "tls.key") }}
{{- if not (and $complete (eq $generation (dig "metadata" "annotations" "dra.cpu/certificate-generation" "" $live))) }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $authority := genCA (printf "dra.cpu webhook %s" (randAlphaNum 8)) 3650 }}
{{- $certificate := genSignedCert "dra.cpu webhook" nil (list $host) 3650 $authority }}
{{- /* Running pods serve the old certificate until the kubelet updates their volume, so its authority stays. */}}
{{- $authorities := list (trim $authority.Cert) }}
{{- range (lookup "admissionregistration.k8s.io/v1" "ValidatingWebhookConfiguration" "" $name).webhooks }}
{{- $old := .clientConfig.caBundle | default "" | b64dec }}
{{- $authorities = concat $authorities (regexFindAll "(?s)-----BEGIN CERTIFICATE.*?END CERTIFICATE-----" $old 2) }}
{{- end }}
{{- $data = dict "ca.crt" (join "\n" $authorities | b64enc) "tls.crt" (b64enc $certificate.Cert) "tls.key" (b64enc $certificate.Key) }}
{{- end }}
{{- $trusted = get $data "ca.crt" }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "webhook.secret" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "driver.labels" . | nindent 4 }}
    app.kubernetes.io/component: webhook
  annotations:
    dra.cpu/certificate-generation: {{ quote $generation }}
type: kubernetes.io/tls
data: {{- toYaml $data | nindent 2 }}
---
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "webhook.metadata" . | nindent 2 }}
  {{- if .Values.webhook.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: {{ printf "%s/%s" .Release.Namespace $name | quote }}
  {{- end }}
webhooks:
- name: parameters.dra.cpu
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: {{ .Values.webhook.failurePolicy }}
  timeoutSeconds: 5
  clientConfig:
    service: {name: {{ quote $name }}, namespace: {{ quote .Release.Namespace }}, path: /validate}
    {{- with $trusted }}
    caBundle: {{ . }}
    {{- end }}
  rules:
  - apiGroups: [resource.k8s.io]
    apiVersions: ["*"]
    operations: [CREATE, UPDATE]
    resources: [resourceclaims, resourceclaimtemplates, deviceclasses]
  matchConditions:
  - name: has-our-parameters
    expression: >-
      [object.?spec.?devices.?config, object.?spec.?spec.?devices.?config, object.?spec.?config].exists(entries,
      entries.orValue([]).exists(entry, entry.?opaque.?driver.orValue('') == 'dra.cpu'))
  # Finalizers and labels must change also while the webhook is down, or pods could not start or go.
  - name: spec-is-new
    expression: oldObject == null || object.?spec != oldObject.?spec
{{- end }}
