# podinfo's chart, from its git repository. A commit that changes the chart upgrades the release.
apiVersion: core.rukpak.io/v1alpha2
kind: BundleDeployment
metadata:
  name: podinfo-git
spec:
  provisionerClassName: core-rukpak-io-helm
  installNamespace: podinfo-git
  createNamespace: true
  interval: 10m
  source:
    type: git
    git:
      repository: https://github.com/stefanprodan/podinfo
      directory: charts/podinfo
      ref:
        branch: master  # Or a tag, or a commit.
