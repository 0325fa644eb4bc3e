"""`retry`, `suspend` and `resume`, which change a bundle and do not wait for the result."""

from typing import TYPE_CHECKING

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import RETRY, ROLLBACK, Object
from provisioner.cli.bundle.options import command, name_argument
from provisioner.cli.bundle.writing import annotate, patch_bundle, request_stamp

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
    stamp = request_stamp()
    await annotate(session, name, RETRY, stamp)
    if session.as_json:
        session.out.json({"name": name, "retry": stamp})
    else:
        session.out.line(f"Asked for a retry of {name}; follow it with `kubectl bundle status {name} --watch`.")
    if body.get("status", {}).get("hold"):
        session.note(f"{name} stays held by its rollback; `kubectl bundle resume {name}` follows the spec again.")


@command("suspend")
@name_argument
async def suspend(session: "Session", name: str) -> None:
    """Stop fetching, installing and upgrading. What is installed keeps running."""
    await _set_suspend(session, name, True)


@command("resume")
@name_argument
async def resume(session: "Session", name: str) -> None:
    """Undo suspend, and end the hold of a rollback."""
    await _set_suspend(session, name, False)


async def _set_suspend(session: "Session", name: str, wanted: bool) -> None:
    body = await session.bundle(name)
    name, changed = body["metadata"]["name"], body["spec"].get("suspend", False) != wanted
    # Resuming removes the field, so that the spec again equals a manifest that has none.
    patch: Object = {"spec": {"suspend": wanted or None}} if changed else {}
    if not wanted and (body.get("status", {}).get("hold") or ROLLBACK in body["metadata"].get("annotations", {})):
        from provisioner.api.hold import Request

        patch["metadata"] = {"annotations": {ROLLBACK: Request(request_stamp(), resume=True).as_text()}}
    if changed := bool(patch):
        await patch_bundle(session, name, patch)
    if session.as_json:
        session.out.json({"name": name, "suspend": wanted, "changed": changed})
    elif "metadata" in patch:
        session.out.line(f"Resumed {name}, which ends its rollback; see `kubectl bundle status {name} --watch`.")
    elif changed:
        session.out.line(f"{'Suspended' if wanted else 'Resumed'} {name}.")
    else:
        session.out.line(f"{name} is {'already' if wanted else 'not'} suspended.")
