# README.md describes each value.
image:
  repository: localhost/bundle-provisioner
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 1
shards: []
classes: []
requireServiceAccount: false
notifySecret: ""
logLevel: info
extraArgs: []
extraEnv: []

proxy:
  http: ""
  https: ""
  noProxy: ""
  secret: ""
extraCAs:
  pem: ""
  configMap: ""
  key: ca.crt

crds:
  enabled: true
fleet:
  enabled: false
  providers: []
  volumes: []
  volumeMounts: []
  initContainers: []
tenantPolicy:
  enabled: false
  exemptUsers: []
serviceMonitor:
  enabled: false
  interval: ""
  labels: {}

resources:
  requests:
    cpu: 100m
    memory: 384Mi
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
topologySpreadConstraints: []
podAnnotations: {}
podLabels: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
terminationGracePeriodSeconds: 60
