apiVersion: core.rukpak.io/v1alpha2
kind: BundleDeployment
metadata:
  name: virtualisation
spec:
  provisionerClassName: core-rukpak-io-helm
  installNamespace: example
  createNamespace: true
  source:
    type: builtin
    builtin:
      name: example-virtualisation
  dependsOn:
  - name: networks
