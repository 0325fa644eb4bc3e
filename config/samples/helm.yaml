# A chart from a Helm repository. A new 6.x version is installed when it is published.
apiVersion: core.rukpak.io/v1alpha2
kind: BundleDeployment
metadata:
  name: podinfo
spec:
  provisionerClassName: core-rukpak-io-helm
  installNamespace: podinfo
  createNamespace: true
  source:
    type: helm
    helm:
      repository: https://stefanprodan.github.io/podinfo
      chart: podinfo
      version: 6.x
