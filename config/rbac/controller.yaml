apiVersion: v1
kind: ServiceAccount
metadata:
  name: bundle-provisioner
  namespace: rukpak-system
---
# A chart may hold any object, roles included. docs/security.md says how to give a bundle less.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bundle-provisioner
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cluster-admin
subjects:
- kind: ServiceAccount
  name: bundle-provisioner
  namespace: rukpak-system
