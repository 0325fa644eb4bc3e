apiVersion: core.rukpak.io/v1alpha2
kind: BundleDeployment
metadata:
  name: dra-driver-cpu
spec:
  provisionerClassName: core-rukpak-io-helm
  installNamespace: kube-system
  source:
    type: builtin
    builtin:
      name: dra-driver-cpu
  config:
    values: |
      groupBy: numanode
