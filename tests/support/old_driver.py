"""The driver as people installed it before there was a chart: other names, another selector, and `kubectl apply`."""

import json

import yaml

from provisioner import assets
from tests.support.waiting import eventually

NAME = "dracpu"
REPLACED = ("DaemonSet", "ServiceAccount", "ClusterRole", "ClusterRoleBinding")


def manifest(api):
    """The chart's own objects, renamed, so that the old pod is a working driver."""
    text = api.helm("template", NAME, assets.BUNDLES / "dra-driver-cpu", "-n", "kube-system", "--set=groupBy=machine")
    found = [each for each in yaml.safe_load_all(text) if each and each["metadata"]["name"] in (NAME, "dra.cpu")]
    for each in found:
        each["metadata"]["labels"] = {"app": NAME}
        if each["kind"] == "DaemonSet":
            each["spec"]["selector"]["matchLabels"] = each["spec"]["template"]["metadata"]["labels"] = {"app": NAME}
    return "\n".join(map(json.dumps, found))


def install(api, path):
    path.write_text(manifest(api))
    api.kubectl("apply", "-f", path)
    eventually(lambda: api.get("DaemonSet", NAME, "kube-system")["status"].get("numberReady"))
    return path


def remains(api):
    found = [kind for kind in REPLACED if api.get(kind, NAME, "kube-system")]
    return found + [
        kind for kind in ("Pod", "ControllerRevision") if api.list(kind, "kube-system", labelSelector=f"app={NAME}")
    ]


def driver_pods(api):
    """Old and new."""
    pods = api.list("Pod", "kube-system")
    return [each for each in pods if each["spec"]["containers"][0]["name"] == "plugin"]
