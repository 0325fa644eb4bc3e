apiVersion: {{ include "driver.resourceApi" . }}
kind: DeviceClass
metadata:
  name: dra.cpu
  labels:
    {{- include "driver.labels" . | nindent 4 }}
  annotations:
    # Without the driver, a pod that holds a claim cannot end.
    core.rukpak.io/needed-while: |
      - apiVersion: {{ include "driver.resourceApi" . }}
        kind: ResourceClaim
        namespace: "*"
        expression: object.?status.?allocation.?devices.?results.orValue([]).exists(r, r.driver == 'dra.cpu')
        message: >-
          size(object.status.?reservedFor.orValue([])) == 0 ? '' :
          'pod ' + object.status.reservedFor.map(p, object.metadata.namespace + '/' + p.name).join(' and ')
    core.rukpak.io/warn-while: |
      - apiVersion: {{ include "driver.resourceApi" . }}
        kind: ResourceSlice
        labelSelector: dra.cpu/waiting
        message: >-
          'the new settings wait on the node ' + object.spec.nodeName + ' until its claims are released: ' +
          object.metadata.annotations['dra.cpu/waiting-for']
spec:
  selectors:
  - cel:
      expression: device.driver == "dra.cpu"
