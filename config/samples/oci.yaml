# A chart from an OCI registry. A new 6.x version is installed when it is published.
apiVersion: core.rukpak.io/v1alpha2
kind: BundleDeployment
metadata:
  name: podinfo-oci
spec:
  provisionerClassName: core-rukpak-io-helm
  installNamespace: podinfo-oci
  createNamespace: true
  source:
    type: helm
    helm:
      repository: oci://ghcr.io/stefanprodan/charts
      chart: podinfo
      version: 6.x
