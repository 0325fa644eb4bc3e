apiVersion: logging.banzaicloud.io/v1beta1
kind: Flow
source: kube-logging/logging-operator pkg/sdk/logging/api/v1beta1/flow_types.go
failing:
- status:
    active: false
    problems:
    - No Output is named loki-mian
    - Nothing is left to send logs to
    problemsCount: 2
healthy:
- status:
    active: true
---
apiVersion: logging.banzaicloud.io/v1beta1
kind: Output
source: kube-logging/logging-operator pkg/sdk/logging/api/v1beta1/output_types.go
failing:
- status:
    active: false
    problems:
    - Secret s3-creds has no key called accessKey
    problemsCount: 1
healthy:
- status:
    active: true
- status:
    active: false
