"""What rukpak v0.24 leaves in a cluster, rebuilt without it. Our controller must be down meanwhile."""

import base64
import gzip
import json
import subprocess

import yaml

from provisioner import binaries
from tests.support import charts
from tests.support.controller import HELM_3
from tests.support.objects import OWNER, create, owner_reference, records, saved

SYSTEM = "rukpak-system"
FINALIZERS = ["core.rukpak.io/delete-cached-bundle", "core.rukpak.io/cleanup-unpack-cache"]
_DEPLOYED_AT = "2024-07-01T12:00:00.123456789Z"


def install_chart(bundle, folder, *revisions, values=None, finalizers=FINALIZERS):
    """Helm 3 makes each revision, as it did inside rukpak. The bundle's source is the last unless it has one."""
    if "source" not in bundle.spec:
        bundle.define(revisions[-1])
    owner = _declare(bundle.define(values=values), finalizers)
    (folder / "values.yaml").write_text(values or "")
    for number, files in enumerate(revisions):
        chart = charts.write(files, folder / f"{bundle.name}-{number}")
        command = [binaries.helm(HELM_3), "upgrade", "--install", bundle.name, chart, "-f", folder / "values.yaml"]
        flags = [f"--kubeconfig={bundle.api.sandbox.kubeconfig}", f"--namespace={bundle.namespace}"]
        result = subprocess.run([*command, *flags], capture_output=True, text=True, env={"HOME": str(folder)})
        assert result.returncode == 0, result.stderr

    for record in records(bundle):
        secret = record.body()
        release = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(secret["data"]["release"]))))
        objects = [_post_rendered(body, owner) for body in yaml.safe_load_all(release["manifest"]) if body]
        record.delete()
        _store(bundle, saved(secret, namespace=SYSTEM), release, objects, owner)
        for body in objects if release["info"]["status"] == "deployed" else ():
            namespace = body["metadata"].get("namespace", bundle.namespace)
            path = bundle.api.path(body["kind"], body["metadata"]["name"], namespace, body["apiVersion"])
            patch = {"metadata": body["metadata"]}
            response = bundle.api.request("PATCH", path, patch, "application/merge-patch+json", fieldManager="helm")
            assert response.ok, response.text
    return bundle


def install_objects(bundle, rendered):
    """For a plain or a registry bundle that is defined already. `rendered` is what rukpak made of its files."""
    owner = _declare(bundle, FINALIZERS)
    objects = [_post_rendered(body, owner) for body in rendered]
    for body in objects:
        marks = {"meta.helm.sh/release-name": bundle.name, "meta.helm.sh/release-namespace": bundle.namespace}
        metadata = {
            "namespace": bundle.namespace,
            **body["metadata"],
            "labels": body["metadata"]["labels"] | {"app.kubernetes.io/managed-by": "Helm"},
            "annotations": body["metadata"].get("annotations", {}) | marks,
        }
        create(bundle.api, {**body, "metadata": metadata}, "core")

    templates = [
        {"name": f"object-{number:016x}.yaml", "data": base64.b64encode(yaml.safe_dump(body).encode()).decode()}
        for number, body in enumerate(rendered)
    ]
    times = {"first_deployed": _DEPLOYED_AT, "last_deployed": _DEPLOYED_AT, "deleted": ""}
    release = {
        "name": bundle.name,
        "info": {**times, "description": "Install complete", "status": "deployed"},
        "chart": {"metadata": {}, "lock": None, "templates": templates, "values": None, "schema": None, "files": None},
        "version": 1,
        "namespace": bundle.namespace,
    }
    labels = {"modifiedAt": "1719835200", "name": bundle.name, "owner": "helm", "status": "deployed", "version": "1"}
    metadata = {"name": f"sh.helm.release.v1.{bundle.name}.v1", "namespace": SYSTEM, "labels": labels}
    secret = {"apiVersion": "v1", "kind": "Secret", "type": "helm.sh/release.v1", "metadata": metadata}
    _store(bundle, secret, release, objects, owner)
    return bundle


def _declare(bundle, finalizers):
    """Make the BundleDeployment with rukpak's last status, and return the reference to it."""
    bundle.apply()
    bundle.api.patch("BundleDeployment", bundle.name, "", {"metadata": {"finalizers": finalizers}})
    conditions = [
        {"type": kind, "status": "True", "reason": reason, "message": message, "lastTransitionTime": _DEPLOYED_AT}
        for kind, reason, message in (
            ("Unpacked", "UnpackSuccessful", "Successfully unpacked the http Bundle"),
            ("Installed", "InstallationSucceeded", f"Instantiated bundle {bundle.name} successfully"),
        )
    ]
    status = {"conditions": conditions, "observedGeneration": 1, "resolvedSource": bundle.spec["source"]}
    bundle.api.patch("BundleDeployment", bundle.name, "", {"status": status}, "status")
    return owner_reference(bundle)


def _post_rendered(body, owner):
    metadata = dict(body["metadata"])
    metadata["labels"] = metadata.get("labels", {}) | {"core.rukpak.io/owner-kind": owner["kind"], OWNER: owner["name"]}
    if metadata.get("annotations", {}).get("helm.sh/resource-policy") == "keep":
        metadata["annotations"] = metadata["annotations"] | {
            "operator-sdk/primary-resource": f"/{owner['name']}",
            "operator-sdk/primary-resource-type": "BundleDeployment.core.rukpak.io",
        }
    else:
        metadata["ownerReferences"] = [owner]
    return {**body, "metadata": metadata}


def _store(bundle, secret, release, objects, owner):
    manifest = "".join(json.dumps(body, separators=(",", ":"), sort_keys=True) + "\n" for body in objects)
    packed = gzip.compress(json.dumps({**release, "manifest": manifest}).encode())
    data = {"release": base64.b64encode(base64.b64encode(packed)).decode()}
    metadata = {**secret["metadata"], "ownerReferences": [owner]}
    create(bundle.api, {**secret, "metadata": metadata, "data": data}, "helm")
