"""Deleting a bundle whose adoption is not complete. `helm uninstall` would delete what was there before."""

from enum import Enum, auto

from provisioner.api import ownership
from provisioner.api.adoption import Entry, Progress
from provisioner.api.names import OWNER_KIND, OWNER_NAME, Object
from provisioner.api.spec import Spec
from provisioner.cluster.survey import Survey
from provisioner.reconcile.journal import Journal
from provisioner.reconcile.release.adoption.advance import POLL
from provisioner.reconcile.release.adoption.nodes import Nodes
from provisioner.reconcile.release.adoption.progress import unfinished
from provisioner.reconcile.report import Notice
from provisioner.reconcile.results import Removing
from provisioner.reconcile.target import Target


class Next(Enum):
    WAIT = auto()
    UNINSTALL = auto()
    LET_GO = auto()


async def abandon(spec: Spec, target: Target, journal: Journal) -> Next:
    progress = unfinished(journal.status)
    if progress is None:
        return Next.UNINSTALL
    for entry in progress.replaced:
        if entry.successor and not entry.is_done:
            nodes = Nodes(target, entry)
            if wait := await (nodes.switch() if entry.step == "Switching" else nodes.hand_back()):
                journal.add(Removing(f"Ending the handover of {entry.ref}: {wait.text}", again_in=4 * POLL))
                return Next.WAIT
            await nodes.remove_idle_successor()
    if spec.deletion_policy == "Orphan":
        return Next.LET_GO
    for entry in progress.adopted + progress.replaced:
        await _unmark(target.survey, progress, entry)

    release = await target.release(fresh=True)
    if progress.release == "Ours":  # The rest of the release was ours before, and goes as usual.
        theirs = {(entry.kind, entry.name) for entry in progress.adopted}
        if release and theirs:
            await target.records.forget(release.latest, lambda ref: (ref.kind, ref.name) in theirs)
        return Next.UNINSTALL
    for revision in release.revisions if release else ():
        if progress.release == "New" and OWNER_NAME in revision.labels:
            await target.records.delete(revision)
        elif OWNER_NAME in revision.labels:
            await target.records.label(revision, {OWNER_NAME: None})
    message = "The adoption was not complete, so nothing was uninstalled"
    if progress.release == "New":
        message += f"; what the chart added has the label {OWNER_NAME}={target.name}"
    await journal.announce(Notice("AdoptionAbandoned", message, warning=True))
    return Next.LET_GO


async def _unmark(survey: Survey, progress: Progress, entry: Entry) -> None:
    """With the marks on, a later release of this name would take the object for its own, and might delete it."""
    found = await survey.find(entry.ref)
    if not (found.path and found.live and found.live["metadata"]["uid"] == entry.uid) or survey.obstacle(found):
        return
    metadata: Object = {}
    if entry.step is None:
        metadata["labels"] = dict.fromkeys((OWNER_KIND, OWNER_NAME))
        if entry.marked or progress.release == "Ours":
            metadata["annotations"] = dict.fromkeys((ownership.RELEASE_NAME, ownership.RELEASE_NAMESPACE))
    elif entry.marked:
        metadata["annotations"] = {ownership.POLICY: None}
    if metadata:
        await survey.cluster.patch(found.path, {"metadata": metadata})
