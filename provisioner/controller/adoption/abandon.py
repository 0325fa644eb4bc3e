"""Deleting a bundle whose adoption is not complete. `helm uninstall` would delete what was there before."""

from enum import Enum, auto

from provisioner.api import ownership
from provisioner.api.names import OWNER_KIND, OWNER_NAME, Object
from provisioner.api.status import INSTALLED
from provisioner.controller.adoption.advance import POLL
from provisioner.controller.adoption.nodes import Nodes
from provisioner.controller.adoption.progress import Entry, Progress
from provisioner.controller.run import Run


class Next(Enum):
    WAIT = auto()
    UNINSTALL = auto()
    LET_GO = auto()


async def abandon(run: Run) -> Next:
    progress = Progress.unfinished(run)
    if progress is None:
        return Next.UNINSTALL
    for entry in progress.replaced:
        if entry.successor and not entry.is_done:
            nodes = Nodes(run, entry)
            if waiting_for := await (nodes.switch() if entry.step == "Switching" else nodes.hand_back()):
                run.status.set(
                    INSTALLED, None, "Uninstalling", public=f"Ending the handover of {entry.ref}: {waiting_for}"
                )
                run.come_back_in(4 * POLL)
                return Next.WAIT
            await nodes.remove_idle_successor()
    if run.spec.deletion_policy == "Orphan":
        return Next.LET_GO
    for entry in progress.adopted + progress.replaced:
        await _unmark(run, progress, entry)

    release = await run.release(fresh=True)
    if progress.release == "Ours":  # The rest of the release was ours before, and goes as usual.
        theirs = {(each.kind, each.name) for each in progress.adopted}
        if release and theirs:
            await run.records.forget(release.latest, lambda ref: (ref.kind, ref.name) in theirs)
        return Next.UNINSTALL
    for revision in release.revisions if release else ():
        if progress.release == "New" and OWNER_NAME in revision.labels:
            await run.records.delete(revision)
        elif OWNER_NAME in revision.labels:
            await run.records.label(revision, {OWNER_NAME: None})
    message = "The adoption was not complete, so nothing was uninstalled"
    if progress.release == "New":
        message += f"; what the chart added has the label {OWNER_NAME}={run.name}"
    await run.announce("AdoptionAbandoned", message, warning=True)
    return Next.LET_GO


async def _unmark(run: Run, progress: Progress, entry: Entry) -> None:
    """With the marks on, a later release of this name would take the object for its own, and might delete it."""
    found = await run.survey.find(entry.ref)
    if not (found.path and found.live and found.live["metadata"]["uid"] == entry.uid) or run.survey.obstacle(found):
        return
    metadata: Object = {}
    if entry.step is None:
        metadata["labels"] = dict.fromkeys((OWNER_KIND, OWNER_NAME))
        if entry.marked or progress.release == "Ours":
            metadata["annotations"] = dict.fromkeys((ownership.RELEASE_NAME, ownership.RELEASE_NAMESPACE))
    elif entry.marked:
        metadata["annotations"] = {ownership.POLICY: None}
    if metadata:
        await run.cluster.patch(found.path, {"metadata": metadata})
