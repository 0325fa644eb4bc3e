"""`migrate`: prints what changes/migration.py works out."""

from typing import TYPE_CHECKING

import click

from provisioner.api.errors import ProvisionerError
from provisioner.cli.bundle.options import command, files_option, helm_option, system_namespace_option

if TYPE_CHECKING:
    from provisioner.cli.bundle.session import Session


@command("migrate")
@click.option("--from", "old", required=True, multiple=True, metavar="FILE", help="What `kubectl apply` was given.")
@files_option
@helm_option
@system_namespace_option
async def migrate(
    session: "Session", old: tuple[str, ...], files: tuple[str, ...], helm: str | None, system_namespace: str
) -> int:
    """Plan the move from `kubectl apply -f` to a BundleDeployment. It changes nothing.

    Prints the plan as comments, and then the BundleDeployment to apply. Exits with 1 if the adoption would be refused.
    """
    from provisioner.api import kubeyaml
    from provisioner.cli.bundle.changes import migration
    from provisioner.cli.bundle.changes.documents import read_bundles, read_objects
    from provisioner.cli.bundle.renderer import Renderer

    manifests, old_objects = read_bundles(files, session.note), list(read_objects(old))
    if manifests[1:]:
        raise ProvisionerError(f"-f holds {len(manifests)} BundleDeployments; give one at a time.")
    await session.require_crd()
    renderer = await session.enter_async_context(Renderer.open(await session.cluster(), system_namespace, helm))
    plan = await migration.make(
        renderer, manifests[0], await session.find(manifests[0]["metadata"]["name"]), old_objects
    )
    warning = f"Afterwards, never run `kubectl delete -f {old[0]}`: it would delete the adopted objects."
    sections = {
        "adopted": ("Adopted in place", plan.adopted),
        "replaced": ("Replaced, and deleted once the bundle is healthy", plan.replaced),
        "created": ("Created", plan.created),
        "leftAlone": ("Left alone", plan.left_alone),
        "disruption": ("Disruption to expect", plan.disruption),
        "problems": ("The adoption would be refused", plan.problems),
    }
    if session.as_json:
        found = {key: rows for key, (_, rows) in sections.items()}
        session.out.json({**found, "warning": warning, "bundleDeployment": plan.manifest})
        return int(bool(plan.problems))
    for key, (title, rows) in sections.items():
        if rows or key != "problems":
            session.out.line((f"# {title}:", "bold red" if key == "problems" else "bold"))
            for row in rows or ["none"]:
                session.out.line(f"#   {' '.join(row.split())}")
    if not plan.problems:
        session.out.line((f"#\n# {' '.join(warning.split())}", "yellow"))
        click.echo(kubeyaml.dump(plan.manifest), nl=False)
    return int(bool(plan.problems))
