apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodenetworks.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: NodeNetwork, plural: nodenetworks}
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              virtualFunctions: {type: integer}
          status:
            type: object
            properties:
              observedGeneration: {type: integer}
              state: {type: string}
