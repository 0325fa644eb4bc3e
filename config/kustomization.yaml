# To use your own image, put this folder under `resources` of a kustomization with `images`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- crd/bundledeployments.yaml
- crd/bundlesets.yaml
- manager/namespace.yaml
- rbac/controller.yaml
- manager/deployment.yaml
