"""Templates with a field that cannot be changed. The value `new` changes it."""


def _either(old, new):
    return f"{{{{ if .Values.new }}}}{new}{{{{ else }}}}{old}{{{{ end }}}}"


def stateful_set(size="1Gi", label="db", replicas=0):
    return f"""\
apiVersion: apps/v1
kind: StatefulSet
metadata: {{name: db}}
spec:
  replicas: {replicas}
  serviceName: db
  persistentVolumeClaimRetentionPolicy: {{whenDeleted: Delete}}
  selector: {{matchLabels: {{app: {label} }}}}
  template:
    metadata: {{labels: {{app: {label} }}}}
    spec: {{containers: [{{name: db, image: "localhost/busybox:{_either(1, 2)}"}}]}}
  volumeClaimTemplates:
  - metadata: {{name: data}}
    spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: {size} }}}}}}
"""


LARGER_VOLUME = stateful_set(size=_either("1Gi", "2Gi"))
SELECTOR = f"""\
apiVersion: apps/v1
kind: Deployment
metadata: {{name: web}}
spec:
  replicas: 0
  selector: {{matchLabels: {{app: {_either("web", "shop")} }}}}
  template:
    metadata: {{labels: {{app: {_either("web", "shop")} }}}}
    spec: {{containers: [{{name: web, image: "localhost/busybox:1"}}]}}
"""
JOB = f"""\
apiVersion: batch/v1
kind: Job
metadata: {{name: migrate}}
spec:
  template:
    spec:
      restartPolicy: Never
      schedulerName: none
      containers: [{{name: job, image: "localhost/busybox:{_either(1, 2)}", resources: {{limits: {{cpu: 0.5}}}}}}]
"""
HEADLESS = f"""\
apiVersion: v1
kind: Service
metadata: {{name: peers}}
spec:
  ports: [{{port: 80}}]
  {_either("", "clusterIP: None")}
"""
BINDING = f"""\
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{name: reader}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {_either("view", "edit")} }}
"""
FROZEN_CONFIG = f"""\
apiVersion: v1
kind: ConfigMap
metadata: {{name: frozen}}
immutable: true
data: {{mode: {_either("slow", "fast")} }}
"""
FROZEN_SECRET = f"""\
apiVersion: v1
kind: Secret
metadata: {{name: login}}
immutable: true
stringData: {{user: admin, pin: {_either("q7z", "x9k")} }}
"""
SECRET_TYPE = f"""\
apiVersion: v1
kind: Secret
metadata: {{name: typed}}
type: {_either("Opaque", "example.com/token")}
"""
CLAIM = f"""\
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{name: files}}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: {_either("slow", "fast")}
  resources: {{requests: {{storage: 1Gi}}}}
"""
STORAGE_CLASS = f"""\
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {{name: {{{{ .Release.Name }}}} }}
provisioner: example.com/disks
parameters: {{type: {_either("hdd", "ssd")} }}
"""


def definition(group):
    """Its rule's message does not say that the field is immutable."""
    return f"""\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: disks.{group} }}
spec:
  group: {group}
  scope: Namespaced
  names: {{kind: Disk, plural: disks}}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              size: {{type: integer, maximum: 10}}
              zone: {{type: string, x-kubernetes-validations: [{{rule: self == oldSelf, message: disks stay put}}]}}
"""


def disk(group):
    return f"apiVersion: {group}/v1\nkind: Disk\nmetadata: {{name: one}}\nspec: {{zone: {_either('east', 'west')} }}\n"
