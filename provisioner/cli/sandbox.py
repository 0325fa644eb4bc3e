"""`provisioner sandbox`."""

import importlib.util
import shlex
from pathlib import Path

import click

from provisioner.api.names import SYSTEM_NAMESPACE
from provisioner.sandbox.release import KUBERNETES_VERSION, Release

_MOST_MEMBERS = 8  # Each is a whole control plane.
_FOLDER = click.option(
    "--dir",
    "folder",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The sandbox's folder.",
)


def _say(text: str) -> None:
    click.secho(text, dim=True, err=True)


@click.group()
def sandbox() -> None:
    """A real local cluster, without Docker."""
    if importlib.util.find_spec("cryptography") is None:
        raise click.ClickException(
            "The sandbox needs an extra; install again with [sandbox] after the path, as in "
            "`pipx install --force '.[sandbox]'` in a checkout. With pip or `uv tool` it is written the same way."
        )


@sandbox.command()
@_FOLDER
@click.option("--node", is_flag=True, help="Add a node, so that pods run. Needs root on Debian 12 or 13.")
@click.option("--controller/--no-controller", default=True, help="Leave the controller out, to run it yourself.")
@click.option("--kubernetes", metavar="VERSION", default=KUBERNETES_VERSION, show_default=True, help="1.30 or later.")
@click.option(
    "--members",
    type=click.IntRange(0, _MOST_MEMBERS),
    default=0,
    metavar="N",
    help="Make it the hub of this many more clusters.",
)
def up(folder: Path, node: bool, controller: bool, kubernetes: str, members: int = 0) -> None:
    """Start a cluster with the CRDs and the controller, and return when it is ready."""
    from provisioner.sandbox.cluster import Sandbox

    box = Sandbox(folder, _say)
    box.up(node=node, controller=controller, release=Release.parse(kubernetes), members=members)
    click.echo(f"The sandbox is ready, and its logs are in {box.logs}. To use it:\n")
    click.echo(f'  export KUBECONFIG={shlex.quote(str(box.kubeconfig))} PATH={shlex.quote(str(box.bin))}:"$PATH"')
    if members:
        name, first = next(iter(box.members.items()))
        click.echo(f"\nIt is the hub of {', '.join(box.members)}. To list them, label one, and look into it:\n")
        click.echo("  kubectl bundle cluster list")
        click.echo(f"  kubectl -n {SYSTEM_NAMESPACE} label secret {name} stage=canary")
        click.echo(f"  kubectl --kubeconfig {shlex.quote(str(first.kubeconfig))} get bd")
    if members and not controller:
        click.echo("\nThe members have their controllers. Run the hub's with `provisioner run --fleet`.")


@sandbox.command()
@_FOLDER
def down(folder: Path) -> None:
    """Stop the cluster and its members, and remove their files."""
    from provisioner.sandbox.cluster import Sandbox

    box = Sandbox(folder)
    existed = box.exists
    box.down()
    click.echo(f"Removed the sandbox in {box.folder}." if existed else f"There is no sandbox in {box.folder}.")


@sandbox.command()
def demo() -> None:
    """Install the driver and a broken bundle in a throwaway cluster."""
    from provisioner.sandbox import demo

    demo.run(_say)


@sandbox.command("demo-fleet")
def demo_fleet() -> None:
    """Roll a good version, a bad one and its fix over three throwaway clusters."""
    from provisioner.sandbox import demo_fleet

    demo_fleet.run(_say)
