"""The `provisioner` command."""

import click

from provisioner.cli.completion import completion
from provisioner.cli.errors import Group
from provisioner.cli.manifests import manifests
from provisioner.cli.run import run
from provisioner.cli.sandbox import sandbox


@click.group(
    cls=Group, commands=[run, manifests, sandbox, completion], context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="bundle-provisioner")
def main() -> None:
    """Install Helm charts from BundleDeployments, and say what happened."""
