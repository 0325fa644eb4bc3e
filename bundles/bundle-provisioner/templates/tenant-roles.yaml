{{- if .Values.tenantPolicy.enabled }}
{{- /* For a ClusterRoleBinding, since bundles belong to no namespace. The policy says which ones a tenant may write. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-tenant
  labels:
    {{- include "controller.labels" . | nindent 4 }}
rules:
- apiGroups: [core.rukpak.io]
  resources: [bundledeployments]
  verbs: [get, list, watch, create, update, patch, delete]
---
{{- /* For a RoleBinding in the team's namespace. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-team
  labels:
    {{- include "controller.labels" . | nindent 4 }}
rules:
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [impersonate]
- apiGroups: [""]
  resources: [secrets, configmaps]
  verbs: [get, list]
{{- end }}
