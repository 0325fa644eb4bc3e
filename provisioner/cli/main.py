"""The `provisioner` command."""

import click

from provisioner import assets
from provisioner.cli.errors import Group
from provisioner.cli.run import run
from provisioner.cli.sandbox import sandbox


@click.group(cls=Group, commands=[run, sandbox], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="bundle-provisioner")
def main() -> None:
    """Install Helm charts from BundleDeployments, and say what happened."""


@main.command()
@click.option("--crds-only", is_flag=True, help="Print only the CustomResourceDefinition.")
def manifests(crds_only: bool) -> None:
    """Print YAML for `kubectl apply -f -`."""
    if not crds_only:
        raise click.UsageError("Only the CRD can be printed; add --crds-only.")
    click.echo(assets.CRD.read_text(), nl=False)
