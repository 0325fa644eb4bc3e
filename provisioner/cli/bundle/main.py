"""The executable `kubectl-bundle`."""

import click

from provisioner.cli.bundle.approve import approve
from provisioner.cli.bundle.clusters.commands import clusters
from provisioner.cli.bundle.control import resume, retry, suspend
from provisioner.cli.bundle.convert import convert
from provisioner.cli.bundle.diff import diff
from provisioner.cli.bundle.graph import graph
from provisioner.cli.bundle.logs import logs
from provisioner.cli.bundle.migrate import migrate
from provisioner.cli.bundle.options import Plugin, shared_options
from provisioner.cli.bundle.prune import prune
from provisioner.cli.bundle.rollback import rollback
from provisioner.cli.bundle.sets.commands import sets
from provisioner.cli.bundle.show import history, list_bundles, notes
from provisioner.cli.bundle.status import status


@click.group(
    cls=Plugin,
    commands=[
        *(status, list_bundles, notes, history, logs, graph, diff, convert, migrate),
        *(approve, prune, rollback, retry, suspend, resume, sets, clusters),
    ],
    params=shared_options(),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
@click.version_option(package_name="bundle-provisioner")
def plugin() -> None:
    """See what BundleDeployments are doing and why, and steer them."""


def main() -> None:
    plugin(prog_name="kubectl bundle", complete_var="_KUBECTL_BUNDLE_COMPLETE")
