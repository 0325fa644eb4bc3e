{{- if and .Values.webhook.enabled .Values.webhook.certManager.enabled }}
{{- $name := include "webhook.name" . }}
{{- if not .Values.webhook.certManager.issuerRef }}
{{- /* An authority that outlives each renewal, so that the old certificate and the new one are both trusted. */}}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: "{{ $name }}-root", namespace: {{ quote .Release.Namespace }}}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: "{{ $name }}-ca", namespace: {{ quote .Release.Namespace }}}
spec:
  isCA: true
  commonName: dra.cpu webhook
  duration: 87600h
  secretName: "{{ $name }}-ca"
  issuerRef: {name: "{{ $name }}-root"}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: {{ quote $name }}, namespace: {{ quote .Release.Namespace }}}
spec:
  ca: {secretName: "{{ $name }}-ca"}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "webhook.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  secretName: {{ include "webhook.secret" . | quote }}
  dnsNames: ["{{ $name }}.{{ .Release.Namespace }}.svc"]
  issuerRef: {{ .Values.webhook.certManager.issuerRef | default (dict "name" $name) | toJson }}
{{- end }}
