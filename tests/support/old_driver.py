"""What kubernetes-sigs/dra-driver-cpu installs, rebuilt from our chart: its names, selectors and command line."""

import json

import yaml

from provisioner import assets
from tests.support import charts
from tests.support.waiting import eventually

NAME = "dracpu"
REPLACED = ("DaemonSet", "ServiceAccount", "ClusterRole", "ClusterRoleBinding")
# Our plugin plays upstream's, which neither reads nor changes our state file.
_STAND_IN = """\
state=/var/lib/kubelet/plugins/dra.cpu/state.json
mv $state $state.aside
cpu-driver plugin "$@" &
trap 'kill $!; wait; rm $state; mv $state.aside $state' TERM
wait
"""
_VALUES = """\
fullnameOverride: ""
serviceAccount: {annotations: {}}
args: {logLevel: 4, cpuDeviceMode: grouped, groupBy: numanode, reservedCPUs: ""}
"""


def objects(api, flags, name=NAME, namespace="kube-system", selector=None):
    text = api.helm("template", name, assets.BUNDLES / "dra-driver-cpu", "-n", namespace)
    found = [body for body in yaml.safe_load_all(text) if body and body["metadata"]["name"] in (name, "dra.cpu")]
    selector = selector or {"app": name}
    for body in found:
        body["metadata"].pop("annotations", None)
        body["metadata"]["labels"] = selector
        if body["kind"] == "DaemonSet":
            template = body["spec"]["template"]
            body["spec"]["selector"]["matchLabels"] = template["metadata"]["labels"] = selector
            template["spec"]["containers"][0] |= {
                "command": ["sh", "-c", _STAND_IN],
                "args": ["/dracpu", *flags],
                "resources": {"requests": {"cpu": "100m", "memory": "50Mi"}},
            }
    return found


def install(api, path, flags=("--group-by=machine",)):
    path.write_text("\n".join(map(json.dumps, objects(api, flags))))
    api.kubectl("apply", "-f", path)
    wait_until_ready(api)
    return path


def install_chart(api, folder, release, namespace, *options):
    """Its objects have the release's name, and its selector is a part of ours."""
    flags = ["--cpu-device-mode={{ .Values.args.cpuDeviceMode }}", "--group-by={{ .Values.args.groupBy }}"]
    selector = {"app.kubernetes.io/name": "dra-driver-cpu", "app.kubernetes.io/instance": release}
    templates = map(json.dumps, objects(api, flags, release, namespace, selector))
    (folder / "upstream.tgz").write_bytes(charts.tgz(charts.chart(*templates, files={"values.yaml": _VALUES})))
    api.helm("install", release, folder / "upstream.tgz", "-n", namespace, *options)


def wait_until_ready(api, name=NAME):
    eventually(lambda: api.get("DaemonSet", name, "kube-system")["status"].get("numberReady"))


def remains(api, name=NAME):
    found = [kind for kind in REPLACED if api.get(kind, name, "kube-system")]
    return found + [
        kind for kind in ("Pod", "ControllerRevision") if api.list(kind, "kube-system", labelSelector=f"app={name}")
    ]


def driver_pods(api):
    """Old and new."""
    pods = api.list("Pod", "kube-system")
    return [pod for pod in pods if pod["spec"]["containers"][0]["name"] == "plugin"]
