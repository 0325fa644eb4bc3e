"""`logs`: picks one bundle's lines from the controller's log, which log_sources.py finds."""

import json
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

import click

from provisioner.api.names import Object
from provisioner.api.status import HELM_LOG
from provisioner.cli.bundle.bundle_name import bare
from provisioner.cli.bundle.options import PATH, command, name_argument, system_namespace_option
from provisioner.cli.bundle.verdict import conditions_of

if TYPE_CHECKING:
    from provisioner.cli.bundle.screen import Part
    from provisioner.cli.bundle.session import Session

_LEVEL_STYLES = {"debug": "dim", "warning": "yellow", "error": "red", "critical": "red"}
_NOT_FIELDS = {"timestamp", "level", "event", "logger", "exception", "bundledeployment", "reconcile_id"}
_ACTION_FIELDS = {"action", "chart", "chart_version", "helm_version"}


@command("logs")
@name_argument
@click.option("-f", "--follow", is_flag=True, help="Keep printing new lines.")
@click.option(
    "--file", type=PATH, metavar="PATH", help="Read the controller's log from this file, or - for standard input."
)
@system_namespace_option
async def logs(session: "Session", name: str, follow: bool, file: str | None, system_namespace: str) -> None:
    """Print this bundle's lines from the controller's log."""
    from provisioner.cli.bundle import log_sources
    from provisioner.cli.bundle.lines import from_file

    name = bare(name)
    try:
        if file:
            lines = from_file(file, follow=follow)
        else:
            lines = await log_sources.from_cluster(session, system_namespace, follow=follow)
    except log_sources.NoLog as cause:
        await _show_helm_log(session, name, str(cause))
        return
    if follow and not file and not await session.find(name):
        session.note(f'There is no BundleDeployment "{name}" now; waiting for lines about it.')
    if not await _show(session, name, lines):
        if not file:  # Only now, because a deleted bundle's lines are still worth reading.
            await session.bundle(name)
        session.note(f"The log has no lines about {name}.")


def parse(line: bytes) -> Object | None:
    """The line's JSON object, after any prefix such as `kubectl logs --prefix` adds."""
    try:
        entry: Object = json.loads(line[line.index(b"{") :].decode(errors="replace"))
    except (ValueError, RecursionError):
        return None
    return entry


def readable(entry: Object) -> "list[Part]":
    level, from_helm = str(entry.get("level", "")), entry.get("logger") == "helm"
    moment = str(entry.get("timestamp", ""))
    hidden = _NOT_FIELDS | _ACTION_FIELDS if from_helm else _NOT_FIELDS  # The action's first line has given those.
    fields = "".join(f" {key}={_word(value)}" for key, value in entry.items() if key not in hidden)
    trace = f"\n{entry['exception']}" if entry.get("exception") else ""
    return [
        (f"{moment[:19]}Z " if moment.endswith("Z") and moment[19:] else f"{moment} ", "dim"),
        (f"{level.upper():7} ", _LEVEL_STYLES.get(level, "green")),
        ("helm: " if from_helm else "", "cyan"),
        str(entry.get("event", "")).replace("\n", "\n    "),  # Indented, so that it cannot pass for another entry.
        (fields, "dim"),
        trace.replace("\n", "\n    "),
    ]


def _word(value: object) -> str:
    return value if isinstance(value, str) and value.split() == [value] else json.dumps(value, ensure_ascii=False)


async def _show(session: "Session", name: str, lines: AsyncIterator[bytes]) -> bool:
    any_shown, wanted = False, name.encode(errors="replace")
    async for line in lines:
        if wanted in line and (entry := parse(line)) and entry.get("bundledeployment") == name:
            any_shown = True
            if session.as_json:
                session.out.json(entry, indent=None)
            else:
                session.out.line(*readable(entry))
    return any_shown


async def _show_helm_log(session: "Session", name: str, cause: str) -> None:
    log = conditions_of(await session.bundle(name)).get(HELM_LOG)
    instead = f"This is Helm's log of the last action ({log.reason}), from the status." if log else "Helm has not run."
    session.note(f"Cannot read the controller's log: {cause}; name it with --file or --system-namespace.\n{instead}")
    if log and session.as_json:
        for line in log.message.split("\n"):
            entry = {"bundledeployment": name, "action": log.reason, "logger": "helm", "event": line}
            session.out.json(entry, indent=None)
    elif log:
        session.out.block(log.message)
