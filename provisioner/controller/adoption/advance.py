"""Step: after Helm, hand the nodes over and retire the old objects. Holds Ready back until that is done."""

from provisioner.api.errors import ProvisionerError
from provisioner.api.release import Record
from provisioner.api.status import HEALTHY, INSTALLED
from provisioner.cluster import health
from provisioner.cluster.client import ApiError
from provisioner.controller.adoption.admit import new_replacements
from provisioner.controller.adoption.nodes import Nodes
from provisioner.controller.adoption.progress import Entry, Progress
from provisioner.controller.run import Run

POLL = 0.25  # A node has no pod of either DaemonSet while we wait.
SLOW_POLL = 2.0


def blocks_helm(run: Run) -> bool:
    """Half-way through the switch, an upgrade would take the successor's nodes away again."""
    progress = Progress.unfinished(run)
    return bool(progress and any(each.step == "Switching" for each in progress.replaced))


async def advance(run: Run) -> None:
    if run.spec.suspend or not (run.spec.adopt.replaces or Progress.unfinished(run)):
        return
    try:
        waiting_for = await _advance(run)
    except ProvisionerError as error:
        if isinstance(error, ApiError) and error.transient:
            raise
        run.status.hold("ReconcileFailed", f"The adoption cannot go on: {error}")
        run.come_back_in(5 * SLOW_POLL)
        return
    if waiting_for and run.status.is_true(HEALTHY):  # Otherwise the cause says more.
        run.status.hold("Progressing", waiting_for)


async def _advance(run: Run) -> str:
    release = await run.release()
    installed = run.status.is_true(INSTALLED) and run.spec.adopt.enabled
    record = await run.record(release.latest) if release and installed else None
    if record:
        await _take_in_later_entries(run, record)
    progress = Progress.unfinished(run)
    if progress is None:
        return ""
    if record and progress.phase == "Adopting":
        progress.phase = "Replacing"
        await progress.save(run)
    healthy = record is not None and run.status.is_true(HEALTHY)
    for entry in progress.replaced:
        if entry.successor and not entry.is_done and (waiting_for := await _hand_over(run, progress, entry, healthy)):
            return waiting_for
    if not run.spec.adopt.enabled:
        return "The adoption is not finished; set spec.adopt.enabled again, or delete the BundleDeployment"
    if not healthy:
        return ""
    # Workloads go first, so that no pod outlives its account or its settings.
    for entry in sorted(progress.replaced, key=lambda each: not health.has_health(each.ref)):
        if not entry.is_done and (waiting_for := await _retire(run, progress, entry)):
            return waiting_for
    progress.phase = "Complete"
    await progress.save(run)
    await run.announce("Adopted", "The adoption is complete; do not run `kubectl delete -f` on the old manifest")
    return ""


async def _take_in_later_entries(run: Run, record: Record) -> None:
    """`replaces` may grow with no change to the chart, and so with no Helm action."""
    chart = [(await run.tools.discovery.locate(each, run.spec.install_namespace))[0] for each in record.objects]
    if entries := await new_replacements(run, chart):
        progress = Progress.read(run) or Progress(phase="Replacing", release="Ours")
        if progress.phase == "Complete":
            progress = Progress(phase="Replacing", release="Ours", replaced=progress.replaced)
        progress.replaced += entries
        await progress.save(run)


def _is_listed(run: Run, entry: Entry) -> bool:
    listed = {(each.kind, each.name) for each in run.spec.adopt.replaces}
    return run.spec.adopt.enabled and (entry.marked or (entry.kind, entry.name) in listed)


async def _hand_over(run: Run, progress: Progress, entry: Entry, healthy: bool) -> str:
    nodes, subject = Nodes(run, entry), f"{entry.ref} to {entry.successor}"
    if entry.step != "Switching" and not _is_listed(run, entry):
        if waiting_for := await nodes.hand_back():
            run.come_back_in(POLL)
        advice = "enable spec.adopt and list it in replaces, or delete the BundleDeployment"
        return f"Not handing over {subject}: {waiting_for or advice}"
    if entry.step == "Waiting":
        if not healthy:
            return f"Waiting to hand over {subject}"
        entry.step = "HandingOver"
        await progress.save(run)
    if entry.step == "HandingOver":
        if waiting_for := await nodes.hand_over(healthy=healthy):
            run.come_back_in(POLL if healthy and "to be ready" not in waiting_for else SLOW_POLL)
            return f"Handing over {subject}: {waiting_for}"
        entry.step = "Switching"
        await progress.save(run)
    if waiting_for := await nodes.switch():
        run.come_back_in(POLL)
        return f"Handing over {subject}: {waiting_for}"
    await _retired(run, progress, entry)
    run.come_back_in(0)  # An upgrade may have been waiting.
    return f"Handed over {subject}"


async def _retire(run: Run, progress: Progress, entry: Entry) -> str:
    if not _is_listed(run, entry):
        progress.replaced = [each for each in progress.replaced if each is not entry]
        return ""
    old, is_workload = await run.survey.find(entry.ref), health.has_health(entry.ref)
    if old.path and old.live and old.live["metadata"]["uid"] == entry.uid:
        if obstacle := run.survey.obstacle(old):
            raise ProvisionerError(obstacle)
        if "deletionTimestamp" not in old.live["metadata"]:
            await run.cluster.delete(old.path, entry.uid, foreground=is_workload)
        if is_workload:
            run.come_back_in(4 * POLL)
            return f"Waiting for the old {entry.ref} to go"
    await _retired(run, progress, entry)
    return ""


async def _retired(run: Run, progress: Progress, entry: Entry) -> None:
    entry.step = "Retired"
    await progress.save(run)
    await run.announce("Retired", f"Retired {entry.ref}")
