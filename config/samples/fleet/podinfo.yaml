# podinfo on every cluster with the label tier=edge. Each new 6.x version goes to the canaries first.
# Apply it to a hub: a controller that runs with --fleet.
apiVersion: core.rukpak.io/v1alpha2
kind: BundleSet
metadata:
  name: podinfo
spec:
  clusterSelector:
    matchLabels: {tier: edge}
  rollout:
    stages:
    - name: canary
      clusterSelector:
        matchLabels: {stage: canary}
      minSuccessTime: 1m
    - name: production
      maxConcurrency: 25%
  bundles:
  - name: podinfo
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
    overrides:
    - clusterSelector:
        matchLabels: {size: large}
      values: {replicaCount: 3}
    valuesFromCluster:
    - targetPath: ui.message
      expression: "'Greetings from ' + cluster.name"
