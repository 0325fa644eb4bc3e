# The controller manages its own release. To upgrade it, change the version. See docs/install.md.
apiVersion: core.rukpak.io/v1alpha2
kind: BundleDeployment
metadata:
  name: bundle-provisioner
spec:
  provisionerClassName: core-rukpak-io-helm
  installNamespace: rukpak-system
  source:
    type: helm
    helm:
      repository: oci://registry.example/platform/charts
      chart: bundle-provisioner
      version: 1.2.0
  adopt:
    enabled: true
  onFailure: Rollback
