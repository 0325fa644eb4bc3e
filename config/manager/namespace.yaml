apiVersion: v1
kind: Namespace
metadata:
  name: rukpak-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
