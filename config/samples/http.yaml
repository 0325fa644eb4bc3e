apiVersion: core.rukpak.io/v1alpha2
kind: BundleDeployment
metadata:
  name: hello-world
spec:
  provisionerClassName: core-rukpak-io-helm
  installNamespace: hello-world
  createNamespace: true
  source:
    type: http
    http:
      url: https://github.com/helm/examples/releases/download/hello-world-0.1.0/hello-world-0.1.0.tgz
