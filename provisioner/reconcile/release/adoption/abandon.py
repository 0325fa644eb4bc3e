"""Deleting a bundle whose adoption is not complete. `helm uninstall` would delete what was there before."""

from enum import Enum, auto

from provisioner.api.names import OWNER_NAME
from provisioner.api.spec import Spec
from provisioner.reconcile.journal import Journal
from provisioner.reconcile.notices import Notice
from provisioner.reconcile.release.adoption.advance import POLL
from provisioner.reconcile.release.adoption.marks import unmark
from provisioner.reconcile.release.adoption.nodes import Nodes
from provisioner.reconcile.release.adoption.progress import unfinished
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
        await unmark(target.survey, progress, entry)

    if progress.release == "Ours":  # The rest of the release was ours before, and goes as usual.
        return Next.UNINSTALL
    release = await target.release(fresh=True)
    for revision in release.revisions if release else ():
        if revision.labels.get(OWNER_NAME) != target.name:  # Another bundle may have this release's name by now.
            continue
        if progress.release == "New":
            await target.records.delete(revision)
        else:
            await target.records.label(revision, {OWNER_NAME: None})
    message = "The adoption was not complete, so nothing was uninstalled"
    if progress.release == "New":
        message += f"; what the chart added has the label {OWNER_NAME}={target.name}"
    await journal.announce(Notice("AdoptionAbandoned", message, warning=True))
    return Next.LET_GO
