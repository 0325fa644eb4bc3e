# README.md describes each value.
cpuDeviceMode: auto
groupBy: numanode
reservedCPUs: ""
logLevel: info
fullnameOverride: ""

image:
  repository: localhost/bundle-provisioner
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

kubeletRootDir: /var/lib/kubelet
healthzPort: 8080
resourceApiVersion: ""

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
podSecurityContext: {}
# The kubelet's and the runtime's folders belong to root. Nothing else is needed.
securityContext:
  runAsUser: 0
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
  seccompProfile:
    type: RuntimeDefault

webhook:
  enabled: true
  replicas: 1
  failurePolicy: Fail
  certificateGeneration: 1
  certManager:
    enabled: false
    issuerRef: {}
  resources:
    requests:
      cpu: 10m
      memory: 64Mi
  priorityClassName: ""
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  affinity: {}
  podSecurityContext: {}
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities:
      drop: [ALL]
    seccompProfile:
      type: RuntimeDefault
