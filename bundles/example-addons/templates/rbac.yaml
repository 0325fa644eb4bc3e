apiVersion: v1
kind: ServiceAccount
metadata:
  name: network-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: network-operator
rules:
- {apiGroups: [""], resources: [pods], verbs: [list]}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
- {apiGroups: [example.com], resources: [nodenetworks, nodenetworks/status], verbs: [list, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: network-operator
rules:
- {apiGroups: [""], resources: [nodes], verbs: [patch]}
{{- range list "Role" "ClusterRole" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ . }}Binding
metadata:
  name: network-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ . }}, name: network-operator}
subjects:
- {kind: ServiceAccount, name: network-operator, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
