"""`list`, `notes` and `history`, which need nothing but the BundleDeployments."""

import time
from typing import TYPE_CHECKING

from provisioner.api import warnings
from provisioner.api.names import Object
from provisioner.api.status import RELEASE_NOTES
from provisioner.api.text import epoch
from provisioner.cli.bundle.options import command, name_argument
from provisioner.cli.bundle.verdict import Phase, Verdict, cause_of, conditions_of, judge, warnings_of

if TYPE_CHECKING:
    from provisioner.cli.bundle.screen import Part, Screen
    from provisioner.cli.bundle.session import Session

_VERSIONS = {"CHART": "chart", "VERSION": "chartVersion", "APP": "appVersion", "HELM": "helmVersion"}


@command("list")
async def list_bundles(session: "Session") -> None:
    """List the bundles, failed ones first, each with its state, the cause and its warnings."""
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
                    "warnings": warnings_of(body),
                }
                for body, verdict, release in bundles
            ]
        )
        return
    if not bundles:
        session.note("There are no BundleDeployments.")
        return
    show_table(session.out, [(body, verdict) for body, verdict, _ in bundles])


def show_table(screen: "Screen", bundles: list[tuple[Object, Verdict]]) -> None:
    from provisioner.cli.bundle.listing import Entry, show

    entries = []
    for body, verdict in sorted(bundles, key=lambda bundle: _urgency(*bundle)):
        name, warned, release = body["metadata"]["name"], warnings_of(body), body.get("status", {}).get("release", {})
        cells: dict[str, Part] = {
            "NAME": name,
            "NAMESPACE": body["spec"]["installNamespace"],
            "STATE": (verdict.phase.value, verdict.phase.style),
            "CHART": release.get("chart", "-"),
            "VERSION": release.get("chartVersion", "-"),
            "REVISION": str(release.get("revision", "-")),
            "AGE": age(time.time() - epoch(body["metadata"]["creationTimestamp"])),
        }
        remarks: list[tuple[Part, str]] = [] if verdict.phase is Phase.READY else [("", cause_of(body, verdict)[0])]
        if warned:
            remarks.append((("! ", "yellow"), warnings.summary("\n".join(warned))))
        if verdict.phase is Phase.FAILED:
            remarks.append((("Next: ", "bold"), f"kubectl bundle status {name}"))
        entries.append(Entry(cells, _with_warnings(verdict.summary, warned), remarks))
    show(screen, entries, spare=("AGE", "REVISION", "CHART", "NAMESPACE", "VERSION"))


def _urgency(body: Object, verdict: Verdict) -> int:
    return {Phase.FAILED: 0, Phase.READY: 2 if warnings_of(body) else 3}.get(verdict.phase, 1)


def _with_warnings(summary: str, warned: list[str]) -> str:
    ending = "; " + warnings.summary("\n".join(warned)) if warned else ""
    return summary.removesuffix(ending) + ending


@command("notes")
@name_argument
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
@name_argument
async def history(session: "Session", name: str) -> None:
    """List the last actions, newest first, each with its trigger and whether it got healthy."""
    entries = (await session.bundle(name)).get("status", {}).get("history", [])
    if session.as_json:
        session.out.json(entries)
        return
    if not entries:
        session.note(f"{name}: No action has run yet; see `kubectl bundle status {name}`.")
        return
    from provisioner.cli.bundle.listing import Entry, show

    rows = []
    for entry in entries:
        result, health, attempts = entry.get("result", "-"), entry.get("health", "-"), entry.get("attempts", 1)
        cells: dict[str, Part] = {
            "TIME": entry.get("time", "-"),
            "REVISION": str(entry.get("revision", "-")),
            "ACTION": entry.get("action", "-"),
            "RESULT": (result, "green" if result == "Succeeded" else "red"),
            **{title: entry.get(key, "-") for title, key in _VERSIONS.items()},
            "HEALTH": (health, {"Healthy": "green", "NeverHealthy": "red", "Degraded": "red"}.get(health, "")),
        }
        tries = f"{attempts} attempts since {entry.get('firstTime')}" if attempts > 1 else ""
        origin = ", ".join(filter(None, [entry.get("trigger"), entry.get("source"), tries]))
        lines = list(filter(None, [origin, entry.get("message") or entry.get("healthMessage")]))
        rows.append(Entry(cells, ": ".join(lines), [("", line) for line in lines]))
    show(session.out, rows, spare=("HELM", "APP", "CHART", "TIME", "VERSION", "ACTION"))


def age(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return f"{int(seconds // size)}{unit}"
    return f"{max(0, int(seconds))}s"
