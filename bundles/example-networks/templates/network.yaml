apiVersion: example.com/v1
kind: NodeNetwork
metadata:
  name: fast
spec:
  virtualFunctions: {{ .Values.virtualFunctions }}
