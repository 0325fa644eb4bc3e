apiVersion: app.terraform.io/v1alpha2
kind: Workspace
source: hashicorp/hcp-terraform-operator api/v1alpha2/workspace_types.go
failing:
- generation: 2
  status:
    observedGeneration: 2
    workspaceID: ws-Hq3nV8tLm2Rk7cXa
    terraformVersion: 1.9.5
    updateAt: 1773216900
    runStatus:
      id: run-Zp4sW9dEy6Bu1fNo
      status: errored
      configurationVersion: cv-Tg5jK2oPw8Ac3vLe
healthy:
- generation: 2
  status:
    observedGeneration: 2
    workspaceID: ws-Hq3nV8tLm2Rk7cXa
    terraformVersion: 1.9.5
    updateAt: 1773216900
    runStatus:
      id: run-Zp4sW9dEy6Bu1fNo
      status: applied
      configurationVersion: cv-Tg5jK2oPw8Ac3vLe
- generation: 2
  status:
    observedGeneration: 2
    workspaceID: ws-Hq3nV8tLm2Rk7cXa
    terraformVersion: 1.9.5
    updateAt: 1773216900
    runStatus:
      id: run-Zp4sW9dEy6Bu1fNo
      status: planned_and_finished
      configurationVersion: cv-Tg5jK2oPw8Ac3vLe
---
apiVersion: app.terraform.io/v1alpha2
kind: Module
source: hashicorp/hcp-terraform-operator api/v1alpha2/module_types.go
failing:
- generation: 2
  status:
    observedGeneration: 2
    workspaceID: ws-Hq3nV8tLm2Rk7cXa
    configurationVersion:
      id: cv-Tg5jK2oPw8Ac3vLe
      status: uploaded
    run:
      id: run-Zp4sW9dEy6Bu1fNo
      status: errored
      configurationVersion: cv-Tg5jK2oPw8Ac3vLe
- generation: 2
  status:
    observedGeneration: 2
    workspaceID: ws-Hq3nV8tLm2Rk7cXa
    configurationVersion:
      id: cv-Tg5jK2oPw8Ac3vLe
      status: errored
healthy:
- generation: 2
  status:
    observedGeneration: 2
    workspaceID: ws-Hq3nV8tLm2Rk7cXa
    configurationVersion:
      id: cv-Tg5jK2oPw8Ac3vLe
      status: uploaded
    run:
      id: run-Zp4sW9dEy6Bu1fNo
      status: applied
      configurationVersion: cv-Tg5jK2oPw8Ac3vLe
    output:
      runID: run-Zp4sW9dEy6Bu1fNo
