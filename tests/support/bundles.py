"""A BundleDeployment under test, with a namespace of its own name."""

import hashlib
import json
import uuid

from tests.support import charts
from tests.support.waiting import eventually


def named():
    return f"t{uuid.uuid4().hex[:8]}"


def http(url, **auth):
    return {"type": "http", "http": {"url": url, **({"auth": auth} if auth else {})}}


def describe(body):
    conditions = body.get("status", {}).get("conditions", [])
    return "\n".join(
        f"{each['type']}={each['status']} {each['reason']} g{each.get('observedGeneration')}: "
        f"{each['message'][-500:]!r}"
        for each in conditions
    )


class Bundle:
    def __init__(self, api, web, name, namespace=None):
        self.api = api
        self.web = web
        self.name = name
        self.namespace = namespace or name
        self.spec = {"provisionerClassName": "core-rukpak-io-helm", "installNamespace": self.namespace}
        self.metadata = {"name": name}

    def make_namespace(self):
        self.api.apply({"kind": "Namespace", "metadata": {"name": self.namespace}})
        eventually(lambda: self.get("ServiceAccount", "default"))
        return self

    def manifest(self):
        return {
            "apiVersion": "core.rukpak.io/v1alpha2",
            "kind": "BundleDeployment",
            "metadata": self.metadata,
            "spec": {key: value for key, value in self.spec.items() if value is not None},
        }

    def define(self, chart=None, values=None, **spec):
        """Change the spec without applying it. A chart is served at a URL that depends on its content."""
        if chart is not None:
            archive = chart if isinstance(chart, bytes) else charts.tgz(chart)
            self.path = f"/{self.name}-{hashlib.sha256(archive).hexdigest()[:8]}.tgz"
            spec["source"] = http(self.web.serve(self.path, archive))
        if values is not None:
            spec["config"] = {**(self.spec.get("config") or {}), "values": values}
        self.spec.update(spec)
        return self

    def apply(self, chart=None, values=None, **spec):
        self.api.apply(self.define(chart, values, **spec).manifest())
        return self

    def body(self):
        return self.api.get("BundleDeployment", self.name)

    def status(self):
        return self.body().get("status", {})

    def condition(self, kind):
        return next((each for each in self.status().get("conditions", []) if each["type"] == kind), None)

    def wait(self, kind, status="True", reason=None, saying=(), timeout=60):
        """Wait for a condition of the current generation, and return its message."""

        def check():
            body = self.body()
            assert body, f"{self.name} is gone"
            conditions = body.get("status", {}).get("conditions", [])
            found = next((each for each in conditions if each["type"] == kind), {})
            assert (
                found.get("observedGeneration") == body["metadata"]["generation"]
                and found["status"] == status
                and reason in (None, found["reason"])
                and all(text in found["message"] for text in ([saying] if isinstance(saying, str) else saying))
            ), f"wanted {kind}={status} {reason} {saying}, found:\n{describe(body)}"
            return found

        return eventually(check, timeout)["message"]

    def installed(self, revision=None):
        return self.wait("Installed", saying=f"revision {revision}," if revision else ())

    def delete(self):
        self.api.delete("BundleDeployment", self.name)
        return self

    def gone(self, timeout=60):
        def check():
            body = self.body()
            assert body is None, describe(body)
            return True

        eventually(check, timeout)

    def get(self, kind, name):
        return self.api.get(kind, name, self.namespace)

    def uid(self, kind, name):
        return self.api.uid(kind, name, self.namespace)

    def greeting(self):
        return self.get("ConfigMap", "settings")["data"]["greeting"]

    def revisions(self):
        """The status of each of Helm's revisions, by number."""
        records = self.api.list("Secret", self.namespace, labelSelector=f"owner=helm,name={self.name}")
        return {int(each["metadata"]["labels"]["version"]): each["metadata"]["labels"]["status"] for each in records}

    def helm(self, *arguments):
        return self.api.helm(*arguments, "--namespace", self.namespace)

    def events(self):
        return self.api.list("Event", "default", fieldSelector=f"involvedObject.name={self.name}")

    def event_reasons(self):
        return [each["reason"] for each in self.events()]

    def everything_said(self, controller):
        return json.dumps([self.status(), self.events()], ensure_ascii=False) + controller.text()

    def running_hook(self, name="hook", other_than=None):
        def check():
            pod = self.get("Pod", name)
            return pod and pod["metadata"]["uid"] != other_than and pod["metadata"]["uid"]

        return eventually(check)

    def end_hook(self, name="hook", phase="Succeeded", other_than=None):
        """Do the kubelet's part, on a cluster that has none."""
        uid = self.running_hook(name, other_than)
        self.api.patch("Pod", name, self.namespace, {"status": {"phase": phase}}, "status")
        return uid

    def restrict(self, *resources):
        """Act as an account that may do anything with these, and Helm's Secrets, in this namespace alone."""
        metadata, rbac = {"name": "deployer", "namespace": self.namespace}, "rbac.authorization.k8s.io"
        rules = [{"apiGroups": ["", "apps"], "resources": ["secrets", *resources], "verbs": ["*"]}]
        binding = {
            "roleRef": {"apiGroup": rbac, "kind": "Role", "name": "deployer"},
            "subjects": [{"kind": "ServiceAccount", **metadata}],
        }
        for kind, fields in (("ServiceAccount", {}), ("Role", {"rules": rules}), ("RoleBinding", binding)):
            self.api.apply({"kind": kind, "metadata": metadata, **fields})
        return self.define(serviceAccountName="deployer")
