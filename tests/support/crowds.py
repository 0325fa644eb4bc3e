"""Large bundles and crowded namespaces, and one small change among them."""

from concurrent.futures import ThreadPoolExecutor

from tests.support import charts
from tests.support.waiting import eventually

_DEPLOYMENT = """
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web-{{ . }}}
spec:
  replicas: {{ if lt . (int $.Values.running) }}1{{ else }}0{{ end }}
  selector: {matchLabels: {app: web-{{ . }}}}
  template:
    metadata: {labels: {app: web-{{ . }}}}
    spec: {schedulerName: none, containers: [{name: web, image: "localhost/busybox:1"}]}
"""
_CONFIG_MAP = """
---
apiVersion: v1
kind: ConfigMap
metadata: {name: part-{{ . }}, labels: {app.kubernetes.io/name: part, app.kubernetes.io/component: part-{{ . }}}}
data: {number: "{{ . }}", digest: {{ print . | sha256sum | quote }}, greeting: hello, colour: red, size: large}
"""


def chart(deployments, config_maps=0, running=1):
    """The first `running` Deployments have a pod each, which only `set_ready` starts."""
    parts = ((deployments, _DEPLOYMENT), (config_maps, _CONFIG_MAP))
    templates = [f"{{{{ range until {count} }}}}{text}{{{{ end }}}}" for count, text in parts]
    return charts.chart(*templates, files={"values.yaml": f"running: {running}"})


def pod_of(bundle, number=0):
    return eventually(lambda: bundle.api.list("Pod", bundle.namespace, labelSelector=f"app=web-{number}"))[0]


def set_ready(bundle, is_ready, number=0):
    """Do the kubelet's part."""
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": str(is_ready)}]}
    bundle.api.patch("Pod", pod_of(bundle, number)["metadata"]["name"], bundle.namespace, {"status": status}, "status")


def flap(bundle, while_down=lambda: None):
    set_ready(bundle, False)
    bundle.wait("Healthy", "False", saying="web-0")
    while_down()
    set_ready(bundle, True)
    bundle.wait("Ready")


def lose_config_map(bundle, number=0):
    """Delete it, and wait until it is back."""
    bundle.api.delete("ConfigMap", f"part-{number}", bundle.namespace)
    return eventually(lambda: bundle.get("ConfigMap", f"part-{number}"))


def post_event(bundle, subject, reason, message, kind="Warning"):
    """`subject` is the metadata of a pod."""
    event = {
        "metadata": {"generateName": f"{subject['name']}."},
        "involvedObject": {
            "kind": "Pod",
            "namespace": bundle.namespace,
            "name": subject["name"],
            "uid": subject["uid"],
        },
        "type": kind,
        "reason": reason,
        "message": message,
    }
    response = bundle.api.request("POST", bundle.api.path("Event", "", bundle.namespace), event)
    assert response.ok, response.text


def post_others_events(bundle, count):
    def post(number):
        subject = {"name": f"other-{number}", "uid": f"uid-{number}"}
        post_event(bundle, subject, "Pulled", 'Container image "localhost/busybox:1" already present', "Normal")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(post, range(count)))
