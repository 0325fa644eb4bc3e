# Fails on purpose, to show what a failure looks like: "numa" should be "numanode".
apiVersion: core.rukpak.io/v1alpha2
kind: BundleDeployment
metadata:
  name: broken
spec:
  provisionerClassName: core-rukpak-io-helm
  installNamespace: default
  source:
    type: builtin
    builtin:
      name: dra-driver-cpu
  config:
    values: |
      groupBy: numa
