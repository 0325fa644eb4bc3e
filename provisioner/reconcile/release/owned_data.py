"""What would be lost with an object that is recreated: the data that it owns, and what others have put into it."""

import asyncio
import time

from provisioner.api import drift
from provisioner.api.errors import ProvisionerError
from provisioner.api.managers import Claims
from provisioner.api.manifests import DATA_KINDS, Ref
from provisioner.api.names import Object
from provisioner.api.ownership import HELM_MANAGER
from provisioner.cluster.client import METADATA, METADATA_LIST
from provisioner.reconcile.release.comparison import Subject
from provisioner.reconcile.target import Target

_PATIENCE = 30.0


def can_keep_its_pods(live: Object, wanted: Object) -> bool:
    """A new StatefulSet takes the old one's pods over, if it selects them and would have made them alike."""

    def identity(body: Object) -> list[object]:
        spec = body["spec"]
        claims = sorted(template["metadata"]["name"] for template in spec.get("volumeClaimTemplates") or [])
        return [spec["selector"], spec.get("serviceName") or "", claims]

    return _is_stateful_set(Ref.of(live)) and identity(live) == identity(wanted)


def others_keys(subject: Subject, live: Object) -> list[str]:
    """Those of a Secret or a ConfigMap whose values came from someone else, as a certificate does from its issuer."""
    if subject.ref.group or subject.ref.kind not in ("Secret", "ConfigMap"):
        return []
    manifests = [drift.as_stored(found.wanted) for found in (subject.new, subject.deployed) if found]
    claims = Claims.of(live)
    return sorted(
        key
        for field in ("data", "binaryData")
        for key, value in (live.get(field) or {}).items()
        if claims.field(field).field(key).managers - {HELM_MANAGER}
        and all((manifest.get(field) or {}).get(key) != value for manifest in manifests)
    )


async def protect_claims(ref: Ref, path: str, live: Object, target: Target) -> None:
    """A StatefulSet's claims are set free."""
    if _is_stateful_set(ref):
        await _retain(ref, path, live, target)
        await _set_free(live["metadata"]["uid"], f"/api/v1/namespaces/{ref.namespace}/persistentvolumeclaims", target)


async def find(ref: Ref, live: Object, target: Target) -> Ref | None:
    """Data that the object owns, however indirectly, and that cannot be set free."""
    uid = live["metadata"]["uid"]
    if _is_stateful_set(ref):
        return None
    seen: set[str] = set()
    for group, kind in DATA_KINDS:
        api_version = f"{group}/v1".removeprefix("/")
        resource = await target.discovery.find(api_version, kind)
        if resource and (resource.namespaced or not ref.namespace):  # What has a namespace owns nothing outside it.
            for metadata in await _list(resource.path(ref.namespace), target):
                if await _descends(metadata, uid, seen, target):
                    return Ref(api_version, kind, metadata.get("namespace", ""), metadata["name"])
    return None


async def _descends(metadata: Object, uid: str, seen: set[str], target: Target) -> bool:
    """`seen` has the owners that were followed already."""
    for link in metadata.get("ownerReferences") or []:
        if link["uid"] == uid:
            return True
        if link["uid"] in seen or (link["apiVersion"], link["kind"]) == ("v1", "Pod"):  # Its claims are scratch space.
            continue
        seen.add(link["uid"])
        resource = await target.discovery.in_any_version(Ref(link["apiVersion"], link["kind"], "", link["name"]))
        path = resource and resource.path(metadata.get("namespace", ""), link["name"])
        owner = await target.own.get(path, accept=METADATA) if path else None
        if owner and await _descends(owner["metadata"], uid, seen, target):
            return True
    return False


async def _set_free(uid: str, collection: str, target: Target) -> None:
    for claim in await _list(collection, target):
        links = claim.get("ownerReferences") or []
        if (others := [link for link in links if link["uid"] != uid]) != links:
            patch = {"metadata": {"resourceVersion": claim["resourceVersion"], "ownerReferences": others}}
            await target.cluster.patch(f"{collection}/{claim['name']}", patch)


async def _retain(ref: Ref, path: str, live: Object, target: Target) -> None:
    """Until its controller has seen the change, it would make itself the claims' owner again."""
    if (live["spec"].get("persistentVolumeClaimRetentionPolicy") or {}).get("whenDeleted") != "Delete":
        return
    policy = {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain"}}
    await target.cluster.patch(path, {"metadata": {"uid": live["metadata"]["uid"]}, "spec": policy})
    deadline = time.monotonic() + _PATIENCE
    while (now := await target.cluster.get(path)) and "deletionTimestamp" not in now["metadata"]:
        if now.get("status", {}).get("observedGeneration", 0) >= now["metadata"]["generation"]:
            return
        if time.monotonic() > deadline:
            raise ProvisionerError(f"the controller of {ref} has not confirmed that its claims will stay")
        await asyncio.sleep(0.2)


async def _list(path: str, target: Target) -> list[Object]:
    """With our own rights, since data must not depend on what the bundle's account can see."""
    return [item["metadata"] for item in await target.own.items(path, accept=METADATA_LIST)]


def _is_stateful_set(ref: Ref) -> bool:
    return (ref.group, ref.kind) == ("apps", "StatefulSet")
