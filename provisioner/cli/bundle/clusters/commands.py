"""The subcommands and their flags."""

from typing import TYPE_CHECKING

import click

from provisioner.api.shard import Shard
from provisioner.cli.bundle.options import PATH, command, shared_options, system_namespace_option

if TYPE_CHECKING:
    from provisioner.cli.bundle.session import Session

_FROM_CONTEXT = click.option("--from-context", metavar="NAME", help="The context of that kubeconfig to use.")


def _labels(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str | None]:
    labels: dict[str, str | None] = {}
    for text in (part for each in given for part in each.split(",")):
        key, sign, value = text.partition("=")
        if not (sign or key.endswith("-")):
            raise click.BadParameter(f"{text[:80]!r} has no value; write KEY=VALUE, or KEY- to take a label off")
        key, wanted = (key, value) if sign else (key[:-1], None)
        if labels.setdefault(key, wanted) != wanted:
            raise click.BadParameter(f"{key[:80]!r} is given twice; keep one")
    return labels


@command("add")
@click.argument("name")
@click.option(
    "--from", "source", required=True, type=PATH, metavar="KUBECONFIG", help="An administrator's login to the member."
)
@_FROM_CONTEXT
@click.option("--server", metavar="URL", help="The member's address as the hub sees it. Default: the kubeconfig's.")
@click.option(
    "--label", "labels", multiple=True, callback=_labels, metavar="KEY=VALUE", help="Repeat it. KEY- takes one off."
)
@system_namespace_option
async def add(
    session: "Session",
    name: str,
    source: str,
    from_context: str | None,
    server: str | None,
    labels: dict[str, str | None],
    system_namespace: str,
) -> None:
    """Make an account for the hub in a cluster, and store its login in the hub.

    The kubeconfig is used once, and is not stored. For a cluster that is there already, this updates the login and
    the labels that you name.
    """
    from provisioner.fleet.inventory import enrolment
    from provisioner.fleet.inventory.catalogue import Catalogue

    enrolment.check(name, labels, server)
    catalogue = await Catalogue.read(await session.cluster(), system_namespace)
    async with enrolment.as_admin(source, from_context) as admin:
        done = await enrolment.add(catalogue, name, admin, labels, server)
    if session.as_json:
        session.out.json({"name": name, "id": done.id, "user": done.user, "created": done.is_new, "notes": done.notes})
    else:
        session.out.line(f"{'Added' if done.is_new else 'Updated'} {name}. The hub logs in there as {done.user}.")
    for note in done.notes:
        session.note(note)


@command("list")
@click.option("-l", "--selector", default="", metavar="SELECTOR", help="Only the clusters with these labels.")
@system_namespace_option
async def list_clusters(session: "Session", selector: str, system_namespace: str) -> None:
    """Show each cluster's labels, and its state as the hub last reported it."""
    from provisioner.cli.bundle.clusters import listing
    from provisioner.fleet.inventory.catalogue import Catalogue

    try:
        chosen = Shard.parse(selector)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--selector") from None
    catalogue = await Catalogue.read(await session.cluster(), system_namespace)
    await listing.show(session, catalogue, [entry for entry in catalogue.entries if chosen.serves(entry.labels)])


@command("remove")
@click.argument("name")
@click.option("--from", "source", type=PATH, metavar="KUBECONFIG", help="Also revoke the hub's login in the member.")
@_FROM_CONTEXT
@system_namespace_option
async def remove(
    session: "Session", name: str, source: str | None, from_context: str | None, system_namespace: str
) -> None:
    """Take a cluster out of the inventory. Nothing is uninstalled."""
    from provisioner.fleet.inventory import enrolment
    from provisioner.fleet.inventory.catalogue import Catalogue

    if from_context and source is None:
        raise click.UsageError("--from-context needs --from.")
    catalogue = await Catalogue.read(await session.cluster(), system_namespace)
    admin = None if source is None else await session.enter_async_context(enrolment.as_admin(source, from_context))
    done = await enrolment.remove(catalogue, name, admin)
    if session.as_json:
        session.out.json({"name": name, "revoked": done.is_revoked, "notes": done.notes})
    else:
        revoked = ", and revoked the hub's login" if done.is_revoked else ""
        session.out.line(f"Removed {name}{revoked}. Nothing is uninstalled: its bundles stay as they are.")
    for note in done.notes:
        session.note(note)


@click.group("cluster", commands=[add, list_clusters, remove], params=shared_options())
def clusters() -> None:
    """Manage the inventory: the clusters on which BundleSets can place bundles."""
