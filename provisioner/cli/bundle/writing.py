"""Changes to a BundleDeployment. Most are requests to the controller, which it reads from annotations."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING

from provisioner.api.names import COLLECTION, Object

if TYPE_CHECKING:
    from provisioner.cli.bundle.session import Session


def request_stamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


async def patch_bundle(session: "Session", name: str, patch: Object) -> Object:
    from provisioner.cluster.client import MERGE_PATCH

    cluster = await session.cluster()
    query = {"fieldManager": "kubectl-bundle"}
    return await cluster.request("PATCH", f"{COLLECTION}/{name}", patch, query=query, content_type=MERGE_PATCH)


async def annotate(session: "Session", name: str, key: str, text: str | None) -> Object:
    """None removes the annotation."""
    return await patch_bundle(session, name, {"metadata": {"annotations": {key: text}}})
