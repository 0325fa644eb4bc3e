"""The subcommands and their flags."""

from typing import TYPE_CHECKING

import click

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import APPROVE, REFRESH
from provisioner.api.set_names import FORGET, UNINSTALL
from provisioner.cli.bundle.options import (
    ERROR,
    PATH,
    command,
    files_option,
    recursive_option,
    set_argument,
    shared_options,
    system_namespace_option,
)
from provisioner.cli.bundle.status import DEFAULT_TIMEOUT, through_failures_option, timeout_option
from provisioner.cli.bundle.writing import request_stamp

if TYPE_CHECKING:
    from provisioner.cli.bundle.session import Session

_CLUSTERS = click.argument("clusters", metavar="CLUSTER...", nargs=-1, required=True)


@command("status")
@set_argument
@click.option("-w", "--watch", is_flag=True, help="Show progress until the set is ready or has failed.")
@through_failures_option
@timeout_option
@click.option("-a", "--all", "in_full", is_flag=True, help="List every cluster that the status has.")
async def status(
    session: "Session", name: str, watch: bool, through_failures: bool, timeout: float | None, in_full: bool
) -> int:
    """Show the stages, the clusters and the causes.

    Exits with 0 if the set is ready, 1 if it has failed, 2 on an error of this command, and 3 otherwise.
    """
    from provisioner.cli.bundle.sets import reading, report

    body = await reading.read(session, name)
    if watch or through_failures or timeout is not None:
        body = await reading.watch(session, body, through_failures, DEFAULT_TIMEOUT if timeout is None else timeout)
    verdict = reading.judge(body)
    if session.as_json:
        session.out.json(report.as_json(body, verdict))
    else:
        report.show(session.out, body, verdict, in_full=in_full)
    return verdict.phase.exit_code


@command("diff")
@files_option
@recursive_option
@click.option("-a", "--all", "in_full", is_flag=True, help="Show every diff, and every cluster's name.")
@click.option("--clusterprofile-provider-file", type=PATH, metavar="PATH", help="As for the hub.")
@system_namespace_option
async def diff(
    session: "Session",
    files: tuple[str, ...],
    recursive: bool,
    in_full: bool,
    clusterprofile_provider_file: str | None,
    system_namespace: str,
) -> int:
    """Show which clusters a file would change, and how, with secrets masked.

    Exits with 0 if nothing would change, 1 if something would, and 2 if it would be refused, or on an error.
    """
    from provisioner.cli.bundle.sets import diff_report, preview

    manifests = preview.read_sets(files, session.note, recursive=recursive)
    async with preview.Previewer.open(session, system_namespace, clusterprofile_provider_file) as previewer:
        found = await previewer.preview(manifests)
    if session.as_json:
        session.out.json([diff_report.as_json(one) for one in found])
    for one in found:
        diff_report.show(session, one, in_full=in_full)
    return ERROR if any(one.is_refused for one in found) else int(any(one.differs for one in found))


@command("approve")
@set_argument
@click.argument("stage", required=False)
@click.option("--rollout", "reviewed", metavar="ID", help="The rollout that you have read. Any other is refused.")
async def approve(session: "Session", name: str, stage: str | None, reviewed: str | None) -> None:
    """Let the rollout into the stage that waits, or into a later one when its turn comes."""
    from provisioner.cli.bundle.sets import reading, report

    body = await reading.answered(session, await reading.read(session, name))
    name, found = body["metadata"]["name"], body["status"]
    waiting = [entry["name"] for entry in found.get("stages", []) if entry["state"] == "AwaitingApproval"]
    if not (stage or waiting) or "rollout" not in found:
        raise ProvisionerError(f"No stage of {name} waits for approval: {reading.judge(body).summary.rstrip('.')}.")
    stage, rollout = stage or waiting[0], found["rollout"]["id"] if reviewed is None else reviewed.strip()
    await reading.ask(session, body, APPROVE, f"{rollout}/{stage}")
    if session.as_json:
        session.out.json({"name": name, "rollout": rollout, "stage": stage})
    else:
        session.out.line(f"Approved the stage {stage} of {name} for the rollout {report.describe(found['rollout'])}.")
        session.out.line(_follow(name))


@command("forget")
@set_argument
@_CLUSTERS
async def forget(session: "Session", name: str, clusters: tuple[str, ...]) -> None:
    """Stop waiting for a cluster that is unreachable, or listing one that was kept. Nothing in it is changed."""
    await _ask_about(session, name, clusters, FORGET, "{name} has forgotten {clusters}, and changed nothing there.")


@command("uninstall")
@set_argument
@_CLUSTERS
async def uninstall(session: "Session", name: str, clusters: tuple[str, ...]) -> None:
    """Remove the set's bundles from a cluster that no longer matches."""
    await _ask_about(session, name, clusters, UNINSTALL, "{name} is uninstalling its bundles from {clusters}.")


@command("refresh")
@set_argument
async def refresh(session: "Session", name: str) -> None:
    """Look for new content now. `set status` does not pass until that is done."""
    from provisioner.cli.bundle.sets import reading

    body, stamp = await reading.read(session, name), request_stamp()
    name = body["metadata"]["name"]
    if body["spec"].get("suspend"):
        raise ProvisionerError(f"{name} is suspended, so nothing would be looked at; remove spec.suspend first.")
    await reading.annotate(session, body, REFRESH, stamp)
    if session.as_json:
        session.out.json({"name": name, "refresh": stamp})
    else:
        session.out.line(f"Asked {name} to look at its sources. {_follow(name)}")


async def _ask_about(session: "Session", name: str, clusters: tuple[str, ...], annotation: str, done: str) -> None:
    from provisioner.cli.bundle.sets import reading

    if not all(cluster.strip(", ") for cluster in clusters):
        raise click.BadParameter("it is empty; is a variable not set?", param_hint="CLUSTER")
    body = await reading.read(session, name)
    await reading.ask(session, body, annotation, ",".join(clusters))
    if session.as_json:
        session.out.json({"name": body["metadata"]["name"], "clusters": clusters})
    else:
        session.out.line(done.format(name=body["metadata"]["name"], clusters=", ".join(clusters)))


def _follow(name: str) -> str:
    return f"Follow it with `kubectl bundle set status {name} --watch`."


@click.group("set", commands=[status, diff, approve, refresh, forget, uninstall], params=shared_options())
def sets() -> None:
    """Follow and steer BundleSets, which place bundles on many clusters."""
