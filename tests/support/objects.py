"""Objects whose fate a test follows, and what people and backup tools do to them."""

import json
from contextlib import contextmanager
from dataclasses import dataclass

import yaml

from tests.support.api import Api
from tests.support.waiting import eventually

OWNER = "core.rukpak.io/owner-name"
_SERVER_MADE = ("uid", "resourceVersion", "creationTimestamp", "generation", "managedFields")


@dataclass(frozen=True)
class Followed:
    """One object, and not a later one of the same name."""

    api: Api
    api_version: str
    kind: str
    namespace: str
    name: str
    uid: str

    def __str__(self):
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"

    def body(self):
        return self.api.get(self.kind, self.name, self.namespace, self.api_version)

    def fate(self):
        body = self.body()
        if body is None or "deletionTimestamp" in body["metadata"]:
            return "deleted"
        return "stays" if body["metadata"]["uid"] == self.uid else "replaced"

    def patch(self, patch):
        return self.api.patch(self.kind, self.name, self.namespace, patch, api_version=self.api_version)

    def delete(self):
        self.api.delete(self.kind, self.name, self.namespace, self.api_version)
        eventually(lambda: self.body() is None)


def following(api, body):
    metadata = body["metadata"]
    place = metadata.get("namespace", ""), metadata["name"]
    return Followed(api, body["apiVersion"], body["kind"], *place, metadata["uid"])


def follow(bundle, kind, name, api_version=None):
    body = bundle.api.get(kind, name, bundle.namespace, api_version)
    assert body, f"{kind} {name} does not exist"
    return following(bundle.api, body)


def assert_stay(*objects):
    lost = {str(followed): fate for followed in objects if (fate := followed.fate()) != "stays"}
    assert not lost, f"these should have stayed: {lost}"


def assert_deleted(*objects):
    left = {str(followed): fate for followed in objects if (fate := followed.fate()) != "deleted"}
    assert not left, f"these should have been deleted: {left}"


def wait_until_deleted(*objects):
    eventually(lambda: assert_deleted(*objects) or True, timeout=30)


def kept(bundle):
    return set(bundle.status().get("leftovers", {}).get("kept", []))


def wait_until_kept(bundle, *objects):
    """Wait until the status lists exactly these."""

    def check():
        assert kept(bundle) == set(map(str, objects)), f"status.leftovers.kept is {sorted(kept(bundle))}"
        return True

    eventually(check, timeout=30)


def wait_for_warning(bundle, *subjects):
    def check():
        warnings = [event["message"] for event in bundle.events() if event["type"] == "Warning"]
        unnamed = [str(subject) for subject in subjects if not any(str(subject) in text for text in warnings)]
        assert not unnamed, f"no warning names {unnamed}: {warnings}"
        return True

    eventually(check, timeout=30)


def create(api, body, manager="kubectl-create", namespace=""):
    """`body` is an object, or the text of one."""
    body = yaml.safe_load(body) if isinstance(body, str) else body
    path = api.path(body["kind"], "", body["metadata"].get("namespace", namespace), body["apiVersion"])
    response = api.request("POST", path, body, fieldManager=manager)
    assert response.ok, response.text
    return following(api, response.json())


def saved(body, **metadata):
    """As a backup or `kubectl get -o yaml` has it: with every label and annotation, and with no UID or status."""
    rest = {key: value for key, value in body["metadata"].items() if key not in _SERVER_MADE}
    return {**{key: value for key, value in body.items() if key != "status"}, "metadata": rest | metadata}


def copy(original, **metadata):
    return create(original.api, saved(original.body(), **metadata))


def give(followed, bundle_name):
    """Move an object to another bundle, as people do between Helm releases."""
    marks = {"labels": {OWNER: bundle_name}, "annotations": {"meta.helm.sh/release-name": bundle_name}}
    return followed.patch({"metadata": marks})


def records(bundle, namespace=None):
    found = bundle.api.list("Secret", namespace or bundle.namespace, labelSelector=f"owner=helm,name={bundle.name}")
    return [following(bundle.api, {"apiVersion": "v1", "kind": "Secret", **record}) for record in found]


def lose_records(bundle):
    """All in one request, as `kubectl delete secret -l` nearly does."""
    path = bundle.api.path("Secret", "", bundle.namespace)
    bundle.api.request("DELETE", path, labelSelector=f"owner=helm,name={bundle.name}").raise_for_status()


def lose_status(bundle):
    bundle.api.patch("BundleDeployment", bundle.name, "", {"status": None}, "status")


def restore(bundle, *objects):
    """Bring back the BundleDeployment and these objects with new UIDs. The controller must be down."""
    api, bodies = bundle.api, [saved(followed.body()) for followed in objects]
    finalizers = bundle.body()["metadata"].get("finalizers")
    api.patch("BundleDeployment", bundle.name, "", {"metadata": {"finalizers": None}})
    bundle.delete().gone()
    for followed in objects:
        followed.delete()
    restored = [create(api, body, "velero") for body in bodies]
    bundle.apply()
    api.patch("BundleDeployment", bundle.name, "", {"metadata": {"finalizers": finalizers}})
    return restored


@contextmanager
def down(controller):
    controller.stop()
    try:
        yield
    finally:
        controller.restart()


def owner_reference(bundle):
    head = {"apiVersion": "core.rukpak.io/v1alpha2", "kind": "BundleDeployment", "name": bundle.name}
    return {**head, "uid": bundle.body()["metadata"]["uid"], "controller": True, "blockOwnerDeletion": True}


def canary(bundle):
    """An object of nobody's release, whose end shows that the garbage collector has dealt with the bundle."""
    metadata = {"name": f"canary-{bundle.name}", "namespace": "default", "ownerReferences": [owner_reference(bundle)]}
    return create(bundle.api, {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})


def template(kind, name, api_version="v1", annotations=None, **fields):
    """A chart's template. Its name may hold template actions without quotes in them."""
    metadata = {"name": name, **({"annotations": annotations} if annotations else {})}
    return json.dumps({"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}, indent=1) + "\n"


def claim(name, **options):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    return template("PersistentVolumeClaim", name, spec=spec, **options)


def volume(name):
    spec = {"capacity": {"storage": "1Mi"}, "accessModes": ["ReadOnlyMany"], "hostPath": {"path": "/nowhere"}}
    return template("PersistentVolume", name, spec=spec)


def password_hook(events, name="password"):
    """A hook that leaves another password each time that it runs."""
    data = {"password": "{{ randAlphaNum 16 }}"}
    return template("Secret", name, annotations={"helm.sh/hook": events}, stringData=data)


def failing_hook(events):
    """The API server refuses its key, so it fails at once, and needs no node."""
    return template("ConfigMap", "failing", annotations={"helm.sh/hook": events}, data={"not a key": ""})


def only_if(value, *templates):
    return f"{{{{ if .Values.{value} }}}}\n" + "---\n".join(templates) + "{{ end }}\n"


def inventory(bundle):
    return following(
        bundle.api, bundle.api.get("ConfigMap", f"core.rukpak.io.inventory.{bundle.name}", "rukpak-system")
    )


def anchor(bundle):
    name = f"core.rukpak.io.anchor.{bundle.body()['metadata']['uid']}"
    return following(bundle.api, bundle.api.get("ConfigMap", name, "rukpak-system"))


def warnings(bundle):
    return [f"{event['reason']}: {event['message']}" for event in bundle.events() if event["type"] == "Warning"]


def within(namespace, text):
    body = yaml.safe_load(text)
    body["metadata"]["namespace"] = namespace
    return yaml.safe_dump(body)
