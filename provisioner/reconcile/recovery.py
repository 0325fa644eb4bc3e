"""Before anything else in a pass: brings the inventory and the status up to date with each other, and with Helm."""

from dataclasses import replace

from provisioner.api.adoption import Progress
from provisioner.api.errors import ProvisionerError
from provisioner.api.inventory import NOTHING, Listing
from provisioner.api.names import OWNER_NAME
from provisioner.api.release import Record, Release, Revision
from provisioner.api.spec import Bundle
from provisioner.cluster.client import ApiError
from provisioner.reconcile.journal import Journal
from provisioner.reconcile.release import hook_labels
from provisioner.reconcile.release.adoption.progress import assumed
from provisioner.reconcile.results import AdoptionNoted, Result
from provisioner.reconcile.target import Target


class RecoveryState:
    def __init__(self) -> None:
        self._seen = ""  # The UID of the latest record whose objects are in the inventory.

    async def recover(self, bundle: Bundle, target: Target, journal: Journal) -> None:
        await target.inventory.load()
        inventory, status, release = target.inventory.current, journal.status, await target.release()
        is_new = not target.inventory.is_stored
        records = await self._unseen(bundle, target, release, is_new) if release else []
        objects = hooks = spared = NOTHING
        if is_new and status.leftovers:  # Version 0.1.0 took what a rollback kept out of Helm's record.
            objects = Listing.of(status.leftovers.kept_refs, target.namespace)
            spared = Listing(frozenset(ref for ref in objects if not ref.holds_data))
        for revision, record in records:
            # An upgrade has dealt with the rest. What has such a name now was put back on purpose.
            is_past = revision.status == "superseded" and not bundle.deleting
            objects |= Listing.of((ref for ref in record.objects if ref.holds_data or not is_past), target.namespace)
            its_hooks = Listing.of((hook.ref for hook in record.hooks), target.namespace)
            if is_new or not revision.made_by_us:
                await hook_labels.add(its_hooks - hooks, target)
            hooks |= its_hooks

        adoption = _latest(inventory.adoption, status.adoption)
        knows_nothing = is_new and not (adoption or status.history)
        if knows_nothing and bundle.spec.adopt.enabled and records and release and release.is_ours:
            was_only_ours = not release.ever_deployed and len(records) == len(release.revisions)
            adoption = await assumed(objects, target, is_new_release=was_only_ours)
        if objects or hooks:
            inventory = replace(inventory, objects=objects | inventory.objects, hooks=hooks | inventory.hooks)
            inventory = replace(inventory, spared=inventory.spared | spared)
        await target.inventory.store(replace(inventory, adoption=adoption))
        await target.inventory.note_outcome(release, install_has_failed=False)
        journal.add(AdoptionNoted(adoption) if adoption and adoption != status.adoption else Result())
        self._seen = release.latest.uid if release else ""

    async def _unseen(
        self, bundle: Bundle, target: Target, release: Release, is_new: bool
    ) -> list[tuple[Revision, Record]]:
        """We note our own revisions as we make them, but a person makes some too, and an inventory may be stale."""
        if bundle.deleting and bundle.spec.deletion_policy == "Orphan":
            return []
        if is_new or bundle.deleting:
            revisions = list(release.revisions)
        else:
            revisions = [] if release.latest.uid == self._seen else release.current
        return [
            (revision, record)
            for revision in revisions
            if revision.labels.get(OWNER_NAME) == target.name and (record := await _read(target, revision))
        ]


async def _read(target: Target, revision: Revision) -> Record | None:
    """None for a damaged record too. Whatever needs that one will report it."""
    try:
        return await target.record_with_own_rights(revision)
    except ProvisionerError as error:
        if isinstance(error, ApiError):
            raise
        return None


def _latest(stored: Progress | None, shown: Progress | None) -> Progress | None:
    """They differ after a crash or a restore. An unfinished adoption deletes less, so that one counts."""
    unfinished = [progress for progress in (stored, shown) if progress and progress.phase != "Complete"]
    return unfinished[0] if unfinished else stored or shown
