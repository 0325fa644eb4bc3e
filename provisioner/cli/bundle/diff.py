"""`diff`: prints what the package `changes` works out."""

from typing import TYPE_CHECKING

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import Object
from provisioner.cli.bundle.options import ERROR, command, files_option, helm_option, system_namespace_option

if TYPE_CHECKING:
    from provisioner.cli.bundle.changes.preview import Preview
    from provisioner.cli.bundle.session import Session

_LINE_STYLES = {"+": "green", "-": "red", "@": "cyan"}


@command("diff")
@files_option
@helm_option
@system_namespace_option
async def diff(session: "Session", files: tuple[str, ...], helm: str | None, system_namespace: str) -> int:
    """Show what applying a file would change, with secrets masked.

    Exits with 0 if nothing would change, 1 if something would, and 2 on an error.
    """
    from provisioner.cli.bundle.changes.documents import read_bundles
    from provisioner.cli.bundle.changes.preview import preview
    from provisioner.cli.bundle.renderer import Renderer

    manifests = read_bundles(files, session.note)
    await session.require_crd()
    renderer = await session.enter_async_context(Renderer.open(await session.cluster(), system_namespace, helm))
    results: list[Object] = []
    for manifest in manifests:
        name = manifest["metadata"]["name"]
        try:
            found = await preview(renderer, manifest, await session.find(name))
        except ProvisionerError as error:  # The other bundles' diffs are still worth having.
            session.error(f"{name}: {error}")
            results.append({"name": name, "error": str(error)})
            continue
        results.append(found.as_json())
        if not session.as_json:
            _show(session, found)
    if session.as_json:
        session.out.json(results)
    return ERROR if any("error" in each for each in results) else int(any(each["changes"] for each in results))


def _show(session: "Session", found: "Preview") -> None:
    for change in found.changes:
        for number, line in enumerate(change.lines):
            session.out.line((line, "bold" if number < 2 else _LINE_STYLES.get(line[:1], "")))
    for note in [*found.notes, found.summary]:
        session.note(f"{found.name}: {note}")
