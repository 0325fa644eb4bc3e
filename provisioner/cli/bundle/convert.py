"""`convert`. It needs no cluster."""

from typing import TYPE_CHECKING

import click

from provisioner.api import v1alpha1
from provisioner.api.errors import ProvisionerError
from provisioner.cli.bundle.options import ERROR, command, files_option

if TYPE_CHECKING:
    from provisioner.cli.bundle.session import Session


@command("convert")
@files_option
@click.option("--install-namespace", metavar="NAME", help="Default: rukpak-system, which v1alpha1 used.")
async def convert(session: "Session", files: tuple[str, ...], install_namespace: str | None) -> int:
    """Print rukpak's v1alpha1 BundleDeployments as v1alpha2, and name what is not carried over.

    Other objects pass through. Exits with 2 if one could not be converted.
    """
    from provisioner.api import kubeyaml
    from provisioner.api.manifests import Ref
    from provisioner.cli.bundle.changes.documents import is_bundle, read_objects

    results, failed = [], False
    for body in list(read_objects(files)):
        ref = Ref.of(body)
        if ref.api_version != v1alpha1.OLD_VERSION:
            results.append(body)
            continue
        try:
            if not is_bundle(body):
                raise ProvisionerError("v1alpha2 has no such kind; put its source in a BundleDeployment.")
            converted, notes = v1alpha1.convert(body, install_namespace)
        except ProvisionerError as error:
            session.error(f"{ref}: {error}")
            failed = True
            continue
        results.append(converted)
        for note in notes:
            session.note(f"{ref.name}: {note}")
    if not (results or failed):
        raise ProvisionerError(f"There are no objects in {', '.join(files)}.")
    if session.as_json:
        session.out.json({"apiVersion": "v1", "kind": "List", "items": results})
    else:
        click.echo("---\n".join(map(kubeyaml.dump, results)), nl=False)
    return ERROR if failed else 0
