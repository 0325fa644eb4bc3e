"""`list`, `notes` and `history`, which need nothing but the BundleDeployments."""

import time
from typing import TYPE_CHECKING

import click

from provisioner.api.status import RELEASE_NOTES
from provisioner.api.text import epoch
from provisioner.cli.bundle.options import command
from provisioner.cli.bundle.verdict import conditions_of, judge

if TYPE_CHECKING:
    from provisioner.cli.bundle.screen import Part
    from provisioner.cli.bundle.session import Session


@command("list")
async def list_bundles(session: "Session") -> None:
    """List the bundles, each with its state and the cause."""
    bundles = [(body, judge(body), body.get("status", {}).get("release", {})) for body in await session.bundles()]
    if session.as_json:
        session.out.json(
            [
                {
                    "name": body["metadata"]["name"],
                    "installNamespace": body["spec"]["installNamespace"],
                    "state": verdict.phase.value,
                    "reason": verdict.reason,
                    "message": verdict.summary,
                    "release": release or None,
                }
                for body, verdict, release in bundles
            ]
        )
        return
    if not bundles:
        session.note("There are no BundleDeployments.")
        return
    rows = [_heading("NAME NAMESPACE STATE CHART VERSION REVISION AGE MESSAGE")]
    for body, verdict, release in bundles:
        rows.append(
            [
                body["metadata"]["name"],
                body["spec"]["installNamespace"],
                (verdict.phase.value, verdict.phase.style),
                *(str(release.get(key, "-")) for key in ("chart", "chartVersion", "revision")),
                age(time.time() - epoch(body["metadata"]["creationTimestamp"])),
                verdict.summary,
            ]
        )
    session.out.table(rows)


@command("notes")
@click.argument("name")
async def notes(session: "Session", name: str) -> None:
    """Print the deployed revision's NOTES.txt."""
    found = conditions_of(await session.bundle(name)).get(RELEASE_NOTES)
    text = found.message if found and found.status else None
    if session.as_json:
        session.out.json({"notes": text, "reason": found.reason if found else None})
    elif text:
        session.out.block(text)
    else:
        session.note(f"{name}: {found.message if found else 'Nothing is deployed'}.")


@command("history")
@click.argument("name")
async def history(session: "Session", name: str) -> None:
    """List the last actions, newest first."""
    entries = (await session.bundle(name)).get("status", {}).get("history", [])
    if session.as_json:
        session.out.json(entries)
        return
    if not entries:
        session.note(f"{name}: No action has run yet; see `kubectl bundle status {name}`.")
        return
    rows = [_heading("TIME REVISION ACTION RESULT CHART VERSION APP HELM MESSAGE")]
    for each in entries:
        rows.append(
            [
                *(str(each.get(key, "-")) for key in ("time", "revision", "action")),
                (each.get("result", "-"), "green" if each.get("result") == "Succeeded" else "red"),
                *(each.get(key, "-") for key in ("chart", "chartVersion", "appVersion", "helmVersion")),
                each.get("message", ""),
            ]
        )
    session.out.table(rows)


def age(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return f"{int(seconds // size)}{unit}"
    return f"{max(0, int(seconds))}s"


def _heading(names: str) -> "list[Part]":
    return [(each, "bold") for each in names.split()]
