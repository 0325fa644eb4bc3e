apiVersion: core.rukpak.io/v1alpha2
kind: BundleDeployment
metadata:
  name: networks
spec:
  provisionerClassName: core-rukpak-io-helm
  installNamespace: example
  createNamespace: true
  source:
    type: builtin
    builtin:
      name: example-networks
  dependsOn:
  - name: addons
  readyWhen:
  - apiVersion: example.com/v1
    kind: NodeNetwork
    name: fast
    expression: object.status.state == 'Configured'
  - apiVersion: v1
    kind: Node
    expression: '!has(object.spec.unschedulable)'
    stableFor: 2s
