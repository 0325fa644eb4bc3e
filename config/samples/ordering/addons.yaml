# For the sandbox: this operator really cordons the node that it runs on.
apiVersion: core.rukpak.io/v1alpha2
kind: BundleDeployment
metadata:
  name: addons
spec:
  provisionerClassName: core-rukpak-io-helm
  installNamespace: example
  createNamespace: true
  source:
    type: builtin
    builtin:
      name: example-addons
