# Plain manifests from a container image: the combo operator's bundle, which was published for rukpak.
apiVersion: core.rukpak.io/v1alpha2
kind: BundleDeployment
metadata:
  name: combo
spec:
  provisionerClassName: core-rukpak-io-plain
  installNamespace: default
  source:
    type: image
    image:
      ref: quay.io/operator-framework/combo-bundle:v0.0.2
