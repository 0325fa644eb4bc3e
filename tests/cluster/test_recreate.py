"""`spec.helm.recreate`."""

import base64

from tests.support import immutables
from tests.support.charts import CONFIG, SERVICE, chart
from tests.support.waiting import eventually


def recreating(*kinds, **helm):
    return {"recreate": [{"kind": kind} for kind in kinds], **helm}


def recreations(bundle):
    return [event["message"] for event in bundle.events() if event["reason"] == "Recreated"]


def owned_by(owner, name, namespace=""):
    link = {key: owner[key] for key in ("apiVersion", "kind")} | {
        key: owner["metadata"][key] for key in ("name", "uid")
    }
    return {"name": name, "namespace": namespace, "ownerReferences": [link]}


def test_only_what_an_immutable_field_holds_back_is_replaced_also_in_a_rollback(bundle, either_helm):
    templates = (CONFIG, SERVICE, immutables.SELECTOR, immutables.FROZEN_SECRET, immutables.HEADLESS)
    helm = recreating("ConfigMap", "Service", "Deployment", "Secret")
    bundle.apply(chart(*templates), helm=helm, onFailure="Rollback").wait("Ready")
    lasting = bundle.uid("ConfigMap", "settings"), bundle.uid("Service", "web")

    bundle.apply(values={"new": True, "greeting": "new", "bad": True})
    bundle.wait("Ready", "False", saying=["99999", "Rolled back to revision 1"])
    assert bundle.get("Deployment", "web")["spec"]["selector"]["matchLabels"] == {"app": "web"}
    bundle.apply(values={"new": True}).installed(revision=4)
    deployment = bundle.get("Deployment", "web")
    assert deployment["spec"]["selector"]["matchLabels"] == {"app": "shop"}
    assert deployment["metadata"]["labels"]["core.rukpak.io/owner-name"] == bundle.name
    assert bundle.get("Service", "peers")["spec"]["clusterIP"] == "None"
    assert base64.b64decode(bundle.get("Secret", "login")["data"]["pin"]) == b"x9k"
    assert (bundle.uid("ConfigMap", "settings"), bundle.uid("Service", "web")) == lasting
    said = "\n".join(recreations(bundle))
    assert f"Recreated Deployment {bundle.namespace}/web: spec.selector.matchLabels.app is immutable" in said
    assert "from shop to web" in said and "x9k" not in said
    bundle.delete().gone()
    assert not bundle.get("Deployment", "web")


def test_a_stateful_sets_claims_outlive_it_and_so_do_its_pods_where_they_fit(bundle, controller):
    template = immutables.stateful_set("{{ .Values.size }}", "{{ .Values.label }}", replicas=1)
    bundle.apply(chart(template), {"size": "1Gi", "label": "db"}, helm=recreating("StatefulSet")).installed()

    def owners(kind, name):
        return [link["uid"] for link in (bundle.get(kind, name) or {}).get("metadata", {}).get("ownerReferences", [])]

    def adopts(kind, name):
        return eventually(lambda: owners(kind, name) == [bundle.uid("StatefulSet", "db")])

    adopts("PersistentVolumeClaim", "data-db-0"), adopts("Pod", "db-0")
    claim, pod = bundle.uid("PersistentVolumeClaim", "data-db-0"), bundle.uid("Pod", "db-0")
    bundle.apply(values={"size": "2Gi", "label": "db"}).installed(revision=2)
    assert adopts("Pod", "db-0") and bundle.uid("Pod", "db-0") == pod
    assert "existing claims keep their size" in recreations(bundle)[0]

    adopts("PersistentVolumeClaim", "data-db-0")
    bundle.apply(values={"size": "2Gi", "label": "store"}).installed(revision=3)
    assert adopts("Pod", "db-0") and bundle.uid("Pod", "db-0") != pod
    metadata = bundle.get("PersistentVolumeClaim", "data-db-0")["metadata"]
    assert metadata["uid"] == claim and "deletionTimestamp" not in metadata


def test_an_object_stays_if_it_is_kept_or_owns_data_or_its_successor_is_invalid(api, bundle, controller):
    group = f"{bundle.name}.example.com"
    kept = immutables.FROZEN_CONFIG.replace("frozen}", "frozen, annotations: {helm.sh/resource-policy: keep}}")
    invalid = immutables.SELECTOR.replace("replicas: 0", "replicas: {{ if .Values.new }}-1{{ else }}0{{ end }}")
    files = {"crds/disk.yaml": immutables.definition(group)}
    templates = (kept, invalid, immutables.disk(group), immutables.BINDING)
    helm = {
        "recreate": [*recreating("ConfigMap", "Deployment", "Disk")["recreate"], {"kind": "RoleBinding", "name": "x"}]
    }
    bundle.apply(chart(*templates, files=files), helm=helm).installed()
    disk = api.get("Disk", "one", bundle.namespace, f"{group}/v1")
    pool = api.apply({"kind": "ConfigMap", "metadata": owned_by(disk, "pool", bundle.namespace)})
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    api.apply({"kind": "PersistentVolumeClaim", "metadata": owned_by(pool, "blocks", bundle.namespace), "spec": spec})

    reasons = ["resource-policy: keep", "the new one would be refused too", f"owns PersistentVolumeClaim {bundle.name}"]
    bundle.apply(values={"new": True}).wait("Installed", "False", saying=[*reasons, "name: reader} to spec.helm"])
    assert not [write for write in api.controller_writes() if write.startswith("delete") and bundle.name in write]


def test_an_object_stays_if_others_keys_or_a_namespace_would_go_with_it(api, bundle, either_helm):
    name, place = bundle.name, bundle.namespace
    secret = immutables.SECRET_TYPE + "stringData: {cert: '', {{ if not .Values.new }}dropped: x{{ end }} }\n"
    bundle.apply(chart(secret, immutables.STORAGE_CLASS), helm=recreating("Secret", "StorageClass")).installed()
    api.patch("Secret", "typed", place, {"stringData": {"cert": "filled", "token": "added"}})
    storage_class = api.get("StorageClass", name, api_version="storage.k8s.io/v1")
    api.apply({"kind": "Namespace", "metadata": owned_by(storage_class, f"{name}-team")})
    reasons = ["others have written its keys cert, token,", f"it owns Namespace {name}-team"]
    bundle.apply(values={"new": True}).wait("Installed", "False", saying=reasons)
    assert base64.b64decode(bundle.get("Secret", "typed")["data"]["cert"]) == b"filled"

    api.patch("Namespace", f"{name}-team", "", {"metadata": {"ownerReferences": None}})
    api.patch("Secret", "typed", place, {"data": {"cert": None, "token": None}})
    bundle.installed()


def test_a_looked_up_password_outlives_a_crash_between_the_deletion_and_the_creation(api, bundle, controller):
    secret = """\
{{ $old := lookup "v1" "Secret" .Release.Namespace "login" }}
apiVersion: v1
kind: Secret
metadata: {name: login}
type: {{ .Values.type | default "Opaque" }}
data: {password: {{ dig "data" "password" (randAlphaNum 12 | b64enc) $old }} }
"""
    bundle.apply(chart(secret), helm=recreating("Secret")).installed()
    password = bundle.get("Secret", "login")["data"]
    api.patch("Secret", "login", bundle.namespace, {"metadata": {"finalizers": ["example.com/hold"]}})
    bundle.apply(values={"type": "example.com/token"})
    eventually(lambda: "deletionTimestamp" in bundle.get("Secret", "login")["metadata"])
    controller.kill()
    api.patch("Secret", "login", bundle.namespace, {"metadata": {"finalizers": None}})
    controller.restart()
    bundle.installed()
    assert [bundle.get("Secret", "login")[key] for key in ("type", "data")] == ["example.com/token", password]
