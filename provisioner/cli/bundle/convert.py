"""`convert`. It needs no cluster."""

import os
from typing import TYPE_CHECKING

import click

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import SYSTEM_NAMESPACE
from provisioner.cli.bundle.options import ERROR, command, files_option, recursive_option, system_namespace_option

if TYPE_CHECKING:
    from provisioner.cli.bundle.session import Session


@command("convert")
@files_option
@recursive_option
@click.option(
    "--install-namespace",
    metavar="NAME",
    help="For v1alpha1, whose default is rukpak-system, and for a HelmRelease without a namespace.",
)
@system_namespace_option
async def convert(
    session: "Session",
    files: tuple[str, ...],
    install_namespace: str | None,
    recursive: bool = False,
    system_namespace: str = SYSTEM_NAMESPACE,
) -> int:
    """Convert Flux's HelmReleases and rukpak's v1alpha1 BundleDeployments, and name what is not carried over.

    Give each HelmRelease's source too. Other objects pass through. Exits with 2 if one could not be converted.
    """
    from provisioner.api import kubeyaml
    from provisioner.cli.bundle.changes.conversion import Converter

    converter = Converter(files, session, install_namespace, system_namespace, recursive=recursive)
    results = converter.run()
    if not (results or converter.has_failed):
        advice = "; add -R to read the folders inside" if any(map(os.path.isdir, files)) and not recursive else ""
        raise ProvisionerError(f"There are no objects in {', '.join(files)}{advice}.")
    if session.as_json:
        session.out.json({"apiVersion": "v1", "kind": "List", "items": results})
    else:
        click.echo("---\n".join(map(kubeyaml.dump, results)), nl=False)
    return ERROR if converter.has_failed else 0
