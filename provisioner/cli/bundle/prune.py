"""`prune`: asks the controller to delete what upgrades and rollbacks have kept, and waits for the answer."""

import json
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import PRUNE, Object
from provisioner.cli.bundle.options import command, name_argument
from provisioner.cli.bundle.verdict import kept_by
from provisioner.cli.bundle.writing import annotate

if TYPE_CHECKING:
    from provisioner.cli.bundle.session import Session

_PATIENCE = 60.0


@command("prune")
@name_argument
@click.option("--dry-run", is_flag=True, help="Only list what would be deleted.")
async def prune(session: "Session", name: str, dry_run: bool) -> int:
    """Delete the claims, volumes, Namespaces and CRDs that an upgrade or a rollback kept, with their data."""
    body = await session.bundle(name)
    name, asked = body["metadata"]["name"], kept_by(body)
    kept = []
    if asked and not dry_run:
        _require_idle(body)
        kept = await _remaining(session, body, kept_by(await _ask(session, name, asked)))
    deleted = [text for text in asked if text not in kept]
    if session.as_json:
        session.out.json({"name": name, "pruned": deleted, "kept": kept, "dryRun": dry_run})
    elif not asked:
        session.out.line(f"{name} has kept nothing.")
    else:
        for text in deleted:
            session.out.line(f"{'Would prune' if dry_run else 'Pruned'} {text}.")
        for text in kept:
            session.out.line(f"{text} is still kept; `kubectl describe bd {name}` says why.")
    return 1 if kept else 0


def _require_idle(body: Object) -> None:
    name = body["metadata"]["name"]
    if "deletionTimestamp" in body["metadata"]:
        raise ProvisionerError(f"{name} is being deleted, which removes all that is its own.")
    if body["spec"].get("suspend"):
        raise ProvisionerError(f"{name} is suspended, so nothing would be deleted; run `kubectl bundle resume {name}`.")


async def _remaining(session: "Session", before: Object, still_listed: list[str]) -> list[str]:
    """An object also leaves the list if it has changed hands, so we look for it where we may."""
    from provisioner.api.bundle_status import Leftovers
    from provisioner.cluster.client import METADATA, ApiError
    from provisioner.cluster.discovery import Discovery

    cluster, remaining = await session.cluster(), []
    for ref in Leftovers.model_validate(before["status"]["leftovers"]).kept_refs:
        live = None
        with suppress(ApiError):
            _, path = await Discovery(cluster).locate(ref)
            live = await cluster.get(path, accept=METADATA) if path else None
        if str(ref) in still_listed or (live and "deletionTimestamp" not in live["metadata"]):
            remaining.append(str(ref))
    return remaining


async def _ask(session: "Session", name: str, names: list[str]) -> Object:
    """The request names the objects, so it cannot reach one that is kept later."""
    import asyncio

    await annotate(session, name, PRUNE, json.dumps(names))
    deadline = time.monotonic() + _PATIENCE
    try:
        while PRUNE in (body := await session.bundle(name))["metadata"].get("annotations", {}):
            if time.monotonic() > deadline:
                raise ProvisionerError(
                    f"No controller has answered within {_PATIENCE:.0f} s, so the request is withdrawn; "
                    f"see `kubectl bundle status {name}`."
                )
            await asyncio.sleep(0.1)
    except (ProvisionerError, asyncio.CancelledError):  # Nobody would expect a deletion at some later time.
        await annotate(session, name, PRUNE, None)
        raise
    return body
