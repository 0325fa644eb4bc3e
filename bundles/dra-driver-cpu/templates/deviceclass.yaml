apiVersion: {{ include "driver.resourceApi" . }}
kind: DeviceClass
metadata:
  name: dra.cpu
  labels:
    {{- include "driver.labels" . | nindent 4 }}
spec:
  selectors:
  - cel:
      expression: device.driver == "dra.cpu"
