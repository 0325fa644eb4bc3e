apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "controller.labels" . | nindent 4 }}
---
{{- /* A chart may hold any object, roles included. docs/security.md says how to give a bundle less. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote .Release.Name }}
  labels:
    {{- include "controller.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cluster-admin
subjects:
- kind: ServiceAccount
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
