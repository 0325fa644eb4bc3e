"""Flux's objects, and a release in the state that helm-controller 1.6.2 was seen to leave it in."""

import json

from tests.support import charts
from tests.support.waiting import eventually

RELEASES, SOURCES = "helm.toolkit.fluxcd.io", "source.toolkit.fluxcd.io"
MANAGER = "helm-controller"


def flux_object(kind, name="app", namespace="shop", **spec):
    version = f"{RELEASES}/v2" if kind == "HelmRelease" else f"{SOURCES}/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec}


def chart_from(kind="HelmRepository", chart="app", **spec):
    return {"spec": {"chart": chart, "sourceRef": {"kind": kind, "name": "app"}, **spec}}


def helm_release(name="app", namespace="shop", **spec):
    chart = {} if "chartRef" in spec else {"chart": chart_from()}
    return flux_object("HelmRelease", name, namespace, **{"interval": "10m", **chart, **spec})


def serve_helm_releases(api):
    version = {"name": "v2", "served": True, "storage": True}
    version["schema"] = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    names = {"kind": "HelmRelease", "plural": "helmreleases"}
    spec = {"group": RELEASES, "scope": "Namespaced", "names": names, "versions": [version]}
    api.apply({"kind": "CustomResourceDefinition", "metadata": {"name": f"helmreleases.{RELEASES}"}, "spec": spec})
    eventually(lambda: api.request("GET", f"/apis/{RELEASES}/v2/helmreleases").ok)


def install(api, folder, release, name, chart, values, *, on_server=True):
    """Stock Helm installs it, and it then gets what differs in Flux: labels, field manager and place of the records."""
    home, spec = release["metadata"]["namespace"], release["spec"]
    namespace = spec.get("targetNamespace", home)
    labels = json.dumps({f"{RELEASES}/name": release["metadata"]["name"], f"{RELEASES}/namespace": home})
    marked = {path: text.replace("\nmetadata: {", f"\nmetadata: {{labels: {labels}, ") for path, text in chart.items()}
    charts.write(marked, folder)
    (file := folder.with_suffix(".json")).write_text(json.dumps(values))
    method = "--force-conflicts" if on_server else "--server-side=false"
    api.helm("upgrade", "--install", name, folder, "-n", namespace, "-f", file, method)
    for kind in ("ConfigMap", "Deployment"):
        for live in api.list(kind, namespace, labelSelector=f"{RELEASES}/name"):
            entries = live["metadata"]["managedFields"]
            renamed = [entry | {"manager": MANAGER} if entry["manager"] == "helm" else entry for entry in entries]
            api.patch(kind, live["metadata"]["name"], namespace, {"metadata": {"managedFields": renamed}})
    for record in api.list("Secret", namespace, labelSelector=f"owner=helm,name={name}") if home != namespace else ():
        metadata = {"name": record["metadata"]["name"], "namespace": home, "labels": record["metadata"]["labels"]}
        api.apply({"kind": "Secret", "metadata": metadata, "type": record["type"], "data": record["data"]})
        api.delete("Secret", metadata["name"], namespace)
    api.apply(release | {"status": {"storageNamespace": home}})
