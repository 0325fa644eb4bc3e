# A plain bundle in a ConfigMap. Editing the ConfigMap upgrades it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: greeting-manifests
  namespace: rukpak-system
data:
  greeting.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: greeting
    data:
      text: hello
---
apiVersion: core.rukpak.io/v1alpha2
kind: BundleDeployment
metadata:
  name: greeting
spec:
  provisionerClassName: core-rukpak-io-plain
  installNamespace: default
  source:
    type: configMaps
    configMaps:
    - configMap:
        name: greeting-manifests
      path: manifests
