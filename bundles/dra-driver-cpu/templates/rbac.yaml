apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "driver.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "driver.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "driver.name" . | quote }}
  labels:
    {{- include "driver.labels" . | nindent 4 }}
rules:
# The Node owns its slices, so that they go when it does.
- apiGroups: [""]
  resources: [nodes]
  verbs: [get]
# The list is read at start, to check the state file, and before the devices change.
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims]
  verbs: [get, list]
- apiGroups: [resource.k8s.io]
  resources: [resourceslices]
  verbs: [list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "driver.name" . | quote }}
  labels:
    {{- include "driver.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "driver.name" . | quote }}
subjects:
- kind: ServiceAccount
  name: {{ include "driver.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
