apiVersion: resources.azure.com/v1api20200601
kind: ResourceGroup
source: Azure/azure-service-operator v2/api/resources/v1api20200601/resource_group_types_gen.go
failing:
- generation: 1
  status:
    conditions:
    - type: Ready
      status: 'False'
      reason: AzureResourceNotFound
      message: The group is set to be adopted only, and Azure has none by this name
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
      severity: Warning
healthy:
- generation: 1
  status:
    id: /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/shop
    name: shop
    location: westeurope
    type: Microsoft.Resources/resourceGroups
    properties:
      provisioningState: Succeeded
    conditions:
    - type: Ready
      status: 'True'
      reason: Succeeded
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
