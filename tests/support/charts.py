"""Small charts, as dictionaries from path to text."""

import io
import tarfile

CONFIG = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {greeting: {{ .Values.greeting | default "hello" | quote }}}
"""
VOLUME = """\
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
"""
CLUSTER_ROLE = """\
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ .Release.Name }}}
"""
DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: {{ .Values.replicas | default 0 }}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "localhost/busybox:1"}]}
"""
API_SERVICE = """\
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.{{ .Release.Name }}.example.com}
spec:
  group: {{ .Release.Name }}.example.com
  version: v1
  groupPriorityMinimum: 100
  versionPriority: 100
  insecureSkipTLSVerify: true
  service: {name: gate, namespace: {{ .Release.Namespace }} }
"""
CLAIM = """
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {storageClassName: {{ .Release.Name }}, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
"""
USES_THE_CLAIM = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
# The API server refuses it when the value `bad` is set.
SERVICE = """\
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {ports: [{port: {{ if .Values.bad }}99999{{ else }}80{{ end }}}]}
"""


def hook(event, name="hook"):
    """A pod that Helm waits for. Without a node, it runs until the test says that it has ended."""
    return f"""\
apiVersion: v1
kind: Pod
metadata: {{name: {name}, annotations: {{helm.sh/hook: "{event}"}}}}
spec: {{schedulerName: none, restartPolicy: Never, containers: [{{name: hook, image: "localhost/busybox:1"}}]}}
"""


def marker(event):
    """A hook that finishes at once, and leaves a ConfigMap named after its event."""
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {event}, annotations: {{helm.sh/hook: {event}}}}}\n"


def chart(*templates, version="1.0.0", notes=None, files=None):
    return {
        "Chart.yaml": f'apiVersion: v2\nname: app\nversion: {version}\nappVersion: "7"\n',
        **{f"templates/{number}.yaml": text for number, text in enumerate(templates)},
        **({"templates/NOTES.txt": notes} if notes else {}),
        **(files or {}),
    }


def link(name, target, kind=tarfile.SYMTYPE):
    member = tarfile.TarInfo(name)
    member.type, member.linkname = kind, target
    return member


def tgz(files, prefix="app/", members=(), **options):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, **{"mode": "w:gz", **options}) as tar:
        for name, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            member = tarfile.TarInfo(prefix + name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
        for member in members:
            tar.addfile(member)
    return buffer.getvalue()


def write(files, folder):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def read(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
