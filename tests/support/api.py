"""The sandbox's API server, as its administrator. Quicker than kubectl for polling."""

import json
import subprocess

import requests
import yaml


class Api:
    def __init__(self, sandbox):
        self.sandbox = sandbox
        config = yaml.safe_load(sandbox.kubeconfig.read_text())
        self.server = config["clusters"][0]["cluster"]["server"]
        self._session = requests.Session()
        self._session.trust_env = False
        self._session.verify = str(sandbox.state / "pki" / "ca.crt")
        self._session.headers["Authorization"] = "Bearer " + config["users"][0]["user"]["token"]
        self._resources = {}

    def acting_as(self, user):
        other = Api(self.sandbox)
        other._session.headers["Impersonate-User"] = user
        return other

    def request(self, method, path, body=None, content_type="application/json", **query):
        data = None if body is None else json.dumps(body, ensure_ascii=False).encode()
        headers = {"Content-Type": content_type}
        return self._session.request(method, self.server + path, data=data, params=query, headers=headers, timeout=30)

    def watch(self, kind, namespace="", api_version=None, **query):
        """Each line of a watch, as it arrives."""
        url, query = (
            self.server + self.path(kind, "", namespace, api_version),
            {"watch": "true", "resourceVersion": "0", **query},
        )
        with self._session.get(url, params=query, stream=True, timeout=600) as response:
            yield from (line.decode() for line in response.iter_lines(chunk_size=None))

    def path(self, kind, name="", namespace="", api_version=None):
        api_version = api_version or _VERSIONS.get(kind, "v1")
        root = f"/apis/{api_version}" if "/" in api_version else "/api/v1"
        if (api_version, kind) not in self._resources:
            for each in _ok(self.request("GET", root))["resources"]:
                if "/" not in each["name"]:
                    self._resources[api_version, each["kind"]] = each
        assert (api_version, kind) in self._resources, f"{api_version} {kind} is not served"
        resource = self._resources[api_version, kind]
        scope = f"/namespaces/{namespace}" if namespace and resource["namespaced"] else ""
        return f"{root}{scope}/{resource['name']}" + (f"/{name}" if name else "")

    def get(self, kind, name, namespace="", api_version=None):
        response = self.request("GET", self.path(kind, name, namespace, api_version))
        return None if response.status_code == 404 else _ok(response)

    def list(self, kind, namespace="", api_version=None, **query):
        return _ok(self.request("GET", self.path(kind, "", namespace, api_version), **query))["items"]

    def apply(self, body):
        body = {"apiVersion": _VERSIONS.get(body["kind"], "v1"), **body}
        metadata = body["metadata"]
        path = self.path(body["kind"], metadata["name"], metadata.get("namespace", ""), body["apiVersion"])
        query = {"fieldManager": "tests", "force": "true", "fieldValidation": "Strict"}
        return _ok(self.request("PATCH", path, body, "application/apply-patch+yaml", **query))

    def patch(self, kind, name, namespace, patch, subresource="", api_version=None):
        path = self.path(kind, name, namespace, api_version) + (f"/{subresource}" if subresource else "")
        return _ok(self.request("PATCH", path, patch, "application/merge-patch+json"))

    def delete(self, kind, name, namespace="", api_version=None):
        body = {"propagationPolicy": "Background"}
        response = self.request("DELETE", self.path(kind, name, namespace, api_version), body)
        assert response.ok or response.status_code == 404, response.text

    def uid(self, kind, name, namespace=""):
        found = self.get(kind, name, namespace)
        assert found, f"{kind} {namespace}/{name} does not exist"
        return found["metadata"]["uid"]

    def kubectl(self, *arguments, **options):
        return self.sandbox.kubectl(*map(str, arguments), **options)

    def helm_command(self, *arguments):
        return [f"{self.sandbox.bin}/helm", f"--kubeconfig={self.sandbox.kubeconfig}", *map(str, arguments)]

    def helm(self, *arguments):
        result = subprocess.run(self.helm_command(*arguments), capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def controller_writes(self):
        """Every write by the controller or its Helm but the Lease's, from the API server's audit log."""
        lines = (self.sandbox.logs / "audit.log").read_text().splitlines()
        return [
            f"{each['verb']} {each['requestURI']}"
            for each in map(json.loads, lines)
            if "/leases" not in each["requestURI"] and "dryRun" not in each["requestURI"]
        ]


def _ok(response):
    assert response.ok, f"{response.request.method} {response.url}: {response.text}"
    return response.json()


_VERSIONS = {
    kind: version
    for version, kinds in {
        "core.rukpak.io/v1alpha2": "BundleDeployment BundleSet",
        "apps/v1": "Deployment DaemonSet StatefulSet ReplicaSet ControllerRevision",
        "batch/v1": "Job",
        "policy/v1": "PodDisruptionBudget",
        "coordination.k8s.io/v1": "Lease",
        "rbac.authorization.k8s.io/v1": "ClusterRole ClusterRoleBinding Role RoleBinding",
        "apiextensions.k8s.io/v1": "CustomResourceDefinition",
        "admissionregistration.k8s.io/v1": "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding "
        "ValidatingWebhookConfiguration",
        "resource.k8s.io/v1": "DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice",
    }.items()
    for kind in kinds.split()
}
