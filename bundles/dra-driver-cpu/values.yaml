# README.md describes each value.
cpuDeviceMode: auto
groupBy: numanode
reservedCPUs: ""
logLevel: info

image:
  repository: localhost/bundle-provisioner
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

kubeletRootDir: /var/lib/kubelet
healthzPort: 8080

resources:
  requests:
    cpu: 50m
    memory: 128Mi
priorityClassName: system-node-critical
nodeSelector:
  kubernetes.io/os: linux
tolerations:
- operator: Exists
affinity: {}
podAnnotations: {}
podLabels: {}
