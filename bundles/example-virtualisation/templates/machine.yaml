apiVersion: apps/v1
kind: Deployment
metadata:
  name: virtual-machine
spec:
  selector:
    matchLabels: {app: virtual-machine}
  template:
    metadata:
      labels: {app: virtual-machine}
    spec:
      terminationGracePeriodSeconds: 2
      containers:
      - name: machine
        image: {{ .Values.image | quote }}
        command: [sleep, "2147483647"]
---
# As KubeVirt's does for a machine that cannot migrate, this allows no eviction.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: virtual-machine
spec:
  minAvailable: 1
  selector:
    matchLabels: {app: virtual-machine}
