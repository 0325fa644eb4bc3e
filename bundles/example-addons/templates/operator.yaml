apiVersion: v1
kind: ConfigMap
metadata:
  name: network-operator
data:
  main.py: {{ .Files.Get "network_operator.py" | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: network-operator
spec:
  selector:
    matchLabels: {app: network-operator}
  template:
    metadata:
      labels: {app: network-operator}
    spec:
      serviceAccountName: network-operator
      terminationGracePeriodSeconds: 1
      tolerations:
      - {key: node.kubernetes.io/unschedulable, operator: Exists}
      containers:
      - name: operator
        image: {{ .Values.image | quote }}
        command: [python3, /code/main.py]
        env:
        - name: NODE_NAME
          valueFrom:
            fieldRef: {fieldPath: spec.nodeName}
        volumeMounts:
        - {name: code, mountPath: /code}
      volumes:
      - name: code
        configMap: {name: network-operator}
