"""Writes to an object of our own kinds. Each fails with 409 if it was replaced or removed since we read it."""

from provisioner.api.bundle_status import BundleStatus
from provisioner.api.set_status import SetStatus
from provisioner.api.stored import Stored
from provisioner.cluster.client import JSON_PATCH, MERGE_PATCH, METADATA, ApiError, Cluster


async def replace_status(cluster: Cluster, stored: Stored, status: BundleStatus | SetStatus) -> None:
    patch = [
        {"op": "test", "path": "/metadata/uid", "value": stored.uid},
        {"op": "add", "path": "/status", "value": status.as_json()},
    ]
    await _patch(cluster, stored, patch, JSON_PATCH, "/status")


async def set_finalizers(cluster: Cluster, stored: Stored, finalizers: list[str]) -> None:
    """It also fails if someone else has changed the list."""
    current = stored.body["metadata"]
    if "finalizers" in current:
        patch = [
            {"op": "test", "path": "/metadata/uid", "value": stored.uid},
            {"op": "test", "path": "/metadata/finalizers", "value": stored.finalizers},
            {"op": "replace", "path": "/metadata/finalizers", "value": finalizers},
        ]
        await _patch(cluster, stored, patch, JSON_PATCH)
    else:
        metadata = {"resourceVersion": current["resourceVersion"], "finalizers": finalizers}
        await _patch(cluster, stored, {"metadata": metadata}, MERGE_PATCH)


async def set_orphan_policy(cluster: Cluster, stored: Stored) -> None:
    patch = {"metadata": {"uid": stored.uid}, "spec": {"deletionPolicy": "Orphan"}}
    await _patch(cluster, stored, patch, MERGE_PATCH)


async def remove_annotation(cluster: Cluster, stored: Stored, key: str) -> None:
    """It also fails if someone has changed its value."""
    path = f"/metadata/annotations/{key.replace('/', '~1')}"
    patch = [{"op": "test", "path": path, "value": stored.annotations[key]}, {"op": "remove", "path": path}]
    await _patch(cluster, stored, patch, JSON_PATCH)


async def _patch(cluster: Cluster, stored: Stored, patch: object, content_type: str, below: str = "") -> None:
    try:
        await cluster.request("PATCH", stored.path + below, patch, content_type=content_type, accept=METADATA)
    except ApiError as error:
        if error.code == 404 or (error.code == 422 and "rejected our request" in str(error)):
            raise ApiError(409, f"The {stored.kind} changed or went away meanwhile") from error
        raise
