"""`retry`, `suspend` and `resume`: the commands that write."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import COLLECTION, RETRY, Object
from provisioner.cli.bundle.options import command, name_argument

if TYPE_CHECKING:
    from provisioner.cli.bundle.session import Session


@command("retry")
@name_argument
async def retry(session: "Session", name: str) -> None:
    """Look at the source and try again now, without the backoff."""
    body = await session.bundle(name)
    name = body["metadata"]["name"]
    if body["spec"].get("suspend") and "deletionTimestamp" not in body["metadata"]:
        raise ProvisionerError(f"{name} is suspended, so nothing would be tried; run `kubectl bundle resume {name}`.")
    stamp = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    await patch_bundle(session, name, {"metadata": {"annotations": {RETRY: stamp}}})
    if session.as_json:
        session.out.json({"name": name, "retry": stamp})
    else:
        session.out.line(f"Asked for a retry of {name}; follow it with `kubectl bundle status {name} --watch`.")


@command("suspend")
@name_argument
async def suspend(session: "Session", name: str) -> None:
    """Stop fetching, installing and upgrading. What is installed keeps running."""
    await _set_suspend(session, name, True)


@command("resume")
@name_argument
async def resume(session: "Session", name: str) -> None:
    """Undo suspend."""
    await _set_suspend(session, name, False)


async def _set_suspend(session: "Session", name: str, wanted: bool) -> None:
    body = await session.bundle(name)
    name, changed = body["metadata"]["name"], body["spec"].get("suspend", False) != wanted
    if changed:  # Resuming removes the field, so that the spec again equals a manifest that has none.
        await patch_bundle(session, name, {"spec": {"suspend": wanted or None}})
    if session.as_json:
        session.out.json({"name": name, "suspend": wanted, "changed": changed})
    elif changed:
        session.out.line(f"{'Suspended' if wanted else 'Resumed'} {name}.")
    else:
        session.out.line(f"{name} is {'already' if wanted else 'not'} suspended.")


async def patch_bundle(session: "Session", name: str, patch: Object) -> None:
    from provisioner.cluster.client import MERGE_PATCH

    cluster = await session.cluster()
    query = {"fieldManager": "kubectl-bundle"}
    await cluster.request("PATCH", f"{COLLECTION}/{name}", patch, query=query, content_type=MERGE_PATCH)
