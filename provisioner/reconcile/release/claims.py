"""Keeps the garbage collector from taking volume claims along with an object that is recreated."""

import asyncio
import time

from provisioner.api.errors import ProvisionerError
from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.cluster.client import METADATA_LIST
from provisioner.reconcile.target import Target

_PATIENCE = 30.0


def can_keep_its_pods(live: Object, wanted: Object) -> bool:
    """A new StatefulSet takes the old one's pods over, if it selects them and would have made them alike."""

    def identity(body: Object) -> list[object]:
        spec = body["spec"]
        claims = sorted(template["metadata"]["name"] for template in spec.get("volumeClaimTemplates") or [])
        return [spec["selector"], spec.get("serviceName") or "", claims]

    return _is_stateful_set(Ref.of(live)) and identity(live) == identity(wanted)


async def protect(ref: Ref, path: str, live: Object, target: Target) -> Ref | None:
    """A StatefulSet's claims are set free. Of any other object, return a claim that would be lost with it."""
    uid = live["metadata"]["uid"]
    if _is_stateful_set(ref):
        await _retain(ref, path, live, target)
    scope = f"/namespaces/{ref.namespace}" if ref.namespace else ""
    claims = [item["metadata"] for item in await _list(f"/api/v1{scope}/persistentvolumeclaims", target)]
    claims = [claim for claim in claims if claim.get("ownerReferences")]
    if _is_stateful_set(ref):
        for claim in claims:
            if uid in _owners(claim):
                others = [link for link in claim["ownerReferences"] if link["uid"] != uid]
                patch = {"metadata": {"resourceVersion": claim["resourceVersion"], "ownerReferences": others}}
                await target.cluster.patch(f"/api/v1{scope}/persistentvolumeclaims/{claim['name']}", patch)
        return None
    sets = await _list(f"/apis/apps/v1{scope}/statefulsets", target) if claims else []
    going = {uid, *(item["metadata"]["uid"] for item in sets if uid in _owners(item["metadata"]))}
    owned = (claim for claim in claims if going & _owners(claim))
    return next((Ref("v1", "PersistentVolumeClaim", claim["namespace"], claim["name"]) for claim in owned), None)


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
    return await target.own.items(path, accept=METADATA_LIST)


def _owners(metadata: Object) -> set[str]:
    return {link["uid"] for link in metadata.get("ownerReferences") or []}


def _is_stateful_set(ref: Ref) -> bool:
    return (ref.group, ref.kind) == ("apps", "StatefulSet")
