"""`migrate`: prints what changes/migration.py works out."""

from typing import TYPE_CHECKING

import click

from provisioner.api.errors import ProvisionerError
from provisioner.cli.bundle.options import PATH, command, files_option, helm_option, system_namespace_option

if TYPE_CHECKING:
    from provisioner.cli.bundle.session import Session


@command("migrate")
@click.option(
    "--from",
    "old",
    multiple=True,
    type=PATH,
    metavar="FILE",
    help="What `kubectl apply` was given. Default: the Helm release.",
)
@files_option
@helm_option
@system_namespace_option
async def migrate(
    session: "Session", old: tuple[str, ...], files: tuple[str, ...], helm: str | None, system_namespace: str
) -> int:
    """Plan the move from a Helm release, or from `kubectl apply -f`, to a BundleDeployment. It changes nothing.

    Prints the plan as comments, and then the BundleDeployment to apply. Exits with 1 if the adoption would be refused.
    Without --from, it writes the values of the release of that name into the BundleDeployment, passwords included.
    """
    from provisioner.api import kubeyaml
    from provisioner.cli.bundle.changes import migration
    from provisioner.cli.bundle.changes.documents import read_bundles, read_objects
    from provisioner.cli.bundle.renderer import Renderer

    manifests, old_objects = read_bundles(files, session.note), list(read_objects(old)) if old else None
    if manifests[1:]:
        raise ProvisionerError(f"-f holds {len(manifests)} BundleDeployments; give one at a time.")
    await session.require_crd()
    renderer = await session.enter_async_context(Renderer.open(await session.cluster(), system_namespace, helm))
    plan = await migration.make(
        renderer, manifests[0], await session.find(manifests[0]["metadata"]["name"]), old_objects
    )
    spec = plan.manifest["spec"]
    name, namespace = (
        spec.get("releaseName") or plan.manifest["metadata"]["name"],
        spec.get("installNamespace", "NAMESPACE"),
    )
    origin = "old install" if old else "release"
    values = {
        "keptValues": (f"Values kept from the {origin}", plan.kept_values),
        "overriddenValues": (f"Values of the {origin} that the spec changes", plan.overridden_values),
    }
    warnings = [
        f"Afterwards, never run `kubectl delete -f {old[0]}`: it would delete the adopted objects."
        if old
        else f"Afterwards, never run `helm uninstall {name}`: it would delete the adopted objects."
    ]
    for line in plan.skipped:
        session.note(line)
    if plan.holds_values and (session.as_json or not plan.problems):
        advice = _about_passwords(name, namespace, None if plan.is_a_tenants else system_namespace)
        session.note("\n".join(advice))
        warnings += advice
    sections = {
        "adopted": ("Adopted in place", plan.adopted),
        "replaced": ("Replaced, and deleted once the bundle is healthy", plan.replaced),
        "created": ("Created", plan.created),
        "leftAlone": ("Left alone", plan.left_alone),
        **({} if old and not (plan.kept_values or plan.overridden_values) else values),
        **({"untranslated": ("Settings that are not carried over", plan.untranslated)} if plan.untranslated else {}),
        "disruption": ("Disruption to expect", plan.disruption),
        "problems": ("The adoption would be refused", plan.problems),
    }
    if session.as_json:
        found = {key: rows for key, (_, rows) in sections.items()}
        session.out.json({**found, "warning": "\n".join(warnings), "bundleDeployment": plan.manifest})
        return int(bool(plan.problems))
    for key, (title, rows) in sections.items():
        if rows or key != "problems":
            session.out.line((f"# {title}:", "bold red" if key == "problems" else "bold"))
            for row in rows or ["none"]:
                session.out.line(f"#   {' '.join(row.split())}")
    if not plan.problems:
        session.out.line(("#", "yellow"))
        for warning in warnings:
            session.out.line((f"# {' '.join(warning.split())}", "yellow"))
        click.echo(kubeyaml.dump(plan.manifest), nl=False)
    return int(bool(plan.problems))


def _about_passwords(name: str, namespace: str, system_namespace: str | None) -> list[str]:
    """Without `system_namespace`, the Secret is to be in the release's own."""
    secret = f"name: {name}-values" + ("" if system_namespace else f", namespace: {namespace}")
    return [
        "The output holds the release's values in plain text, and they may be passwords. To keep them in a Secret, run",
        f"`helm get values {name} -n {namespace} -o yaml | kubectl create secret generic {name}-values "
        f"-n {system_namespace or namespace} --from-file=values.yaml=/dev/stdin`,",
        f"add `valuesFrom: [{{secret: {{{secret}}}}}]` to spec.config in your own file, and migrate again.",
    ]
