"""`diff`: prints what the package `changes` works out."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import Object
from provisioner.cli.bundle.options import (
    ERROR,
    PATH,
    command,
    files_option,
    helm_option,
    recursive_option,
    system_namespace_option,
)

if TYPE_CHECKING:
    from provisioner.cli.bundle.changes.preview import Preview
    from provisioner.cli.bundle.screen import Screen
    from provisioner.cli.bundle.session import Session

_LINE_STYLES = {"+": "green", "-": "red", "@": "cyan"}


@command("diff")
@files_option
@recursive_option
@click.option("--source", type=PATH, metavar="FOLDER", help="A local checkout, in place of the source.")
@helm_option
@system_namespace_option
async def diff(
    session: "Session",
    files: tuple[str, ...],
    helm: str | None,
    system_namespace: str,
    recursive: bool = False,
    source: str | None = None,
) -> int:
    """Show what applying a file or a folder would change, with secrets masked.

    Exits with 0 if nothing would change, 1 if something would, and 2 if it would be refused, or on an error.
    """
    from provisioner.cli.bundle.changes.files import read
    from provisioner.cli.bundle.changes.local_source import bundles_for
    from provisioner.cli.bundle.changes.preview import preview
    from provisioner.cli.bundle.renderer import Renderer

    given = read(files, session.note, recursive=recursive)
    local = set() if source is None else bundles_for(source, given.bundles)
    await session.require_crd()
    renderer = await session.enter_async_context(Renderer.open(await session.cluster(), system_namespace, helm))
    names = [manifest["metadata"]["name"] for manifest in given.bundles]
    with_checkout = renderer.with_checkout(Path(source or ""))
    results: list[Object] = []
    for name, manifest in zip(names, given.bundles, strict=True):
        try:
            own = with_checkout if name in local else renderer
            found = await preview(own, manifest, await session.find(name), given.data, names)
        except ProvisionerError as error:  # The other bundles' diffs are still worth having.
            session.error(f"{name}: {error}")
            results.append({"name": name, "error": str(error)})
            continue
        if source and name not in local:
            found.notes.insert(0, "Its source is not the one that --source stands for, and was fetched as usual.")
        results.append(found.as_json())
        _show(session, found)
    if session.as_json:
        session.out.json(results)
    if any("error" in result for result in results):
        return ERROR
    return int(any(result["changes"] or result["hooks"] for result in results))


def show_lines(screen: "Screen", lines: list[str]) -> None:
    for number, line in enumerate(lines):
        screen.line((line, "bold" if number < 2 else _LINE_STYLES.get(line[:1], "")))


def _show(session: "Session", found: "Preview") -> None:
    for change in [] if session.as_json else [*found.changes, *found.hooks]:
        show_lines(session.out, change.lines)
    for note in [] if session.as_json else [*found.edits, *found.notes]:
        session.note(f"{found.name}: {note}")
    for refusal in found.refusals:
        session.error(f"{found.name}: {refusal}")
    if not session.as_json:
        session.note(f"{found.name}: {found.summary}")
