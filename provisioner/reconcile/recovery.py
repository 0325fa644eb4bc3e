"""Before anything else in a pass: brings the inventory and the status up to date with each other, and with Helm."""

from dataclasses import replace

from provisioner.api.adoption import Progress
from provisioner.api.bundle_status import BundleStatus
from provisioner.api.errors import ProvisionerError
from provisioner.api.inventory import Listing
from provisioner.api.manifests import Ref
from provisioner.api.names import OWNER_NAME
from provisioner.api.release import Record, Release, Revision
from provisioner.api.spec import Bundle
from provisioner.cluster.client import ApiError
from provisioner.reconcile.journal import Journal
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
        objects, hooks = Listing.of(_kept_data(status) if is_new else (), target.namespace), Listing()
        for revision, record in records:
            # An upgrade has dealt with the rest. What has such a name now was put back on purpose.
            is_past = revision.status == "superseded" and not bundle.deleting
            objects |= Listing.of((ref for ref in record.objects if ref.holds_data or not is_past), target.namespace)
            hooks |= Listing.of((hook.ref for hook in record.hooks), target.namespace)

        adoption = _latest(inventory.adoption, status.adoption)
        if not adoption and is_new and not status.history and bundle.spec.adopt.enabled and release and release.is_ours:
            was_only_ours = not release.ever_deployed and len(records) == len(release.revisions)
            adoption = await assumed(objects, target, is_new_release=was_only_ours)
        if objects or hooks:
            inventory = replace(inventory, objects=objects | inventory.objects, hooks=hooks | inventory.hooks)
        await target.inventory.store(replace(inventory, adoption=adoption))
        journal.add(AdoptionNoted(adoption) if adoption and adoption != status.adoption else Result())
        self._seen = release.latest.uid if release else ""

    async def _unseen(
        self, bundle: Bundle, target: Target, release: Release, is_new: bool
    ) -> list[tuple[Revision, Record]]:
        """We note our own revisions as we make them, but a person makes some too, and an inventory may be stale."""
        if bundle.deleting and bundle.spec.deletion_policy == "Orphan" and not bundle.spec.adopt.enabled:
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
    """With our own rights, since the account may have gone. Whatever needs a damaged record will report it."""
    try:
        return target.cached_record(revision) or await target.own_records.read(revision.number)
    except ProvisionerError as error:
        if isinstance(error, ApiError):
            raise
        return None


def _latest(stored: Progress | None, shown: Progress | None) -> Progress | None:
    """They differ after a crash or a restore. An unfinished adoption deletes less, so that one counts."""
    unfinished = [progress for progress in (stored, shown) if progress and progress.phase != "Complete"]
    return unfinished[0] if unfinished else stored or shown


def _kept_data(status: BundleStatus) -> list[Ref]:
    """Version 0.1.0 took what a rollback kept out of Helm's record, so only the status still names it."""
    if not status.leftovers:
        return []
    versions = {kind: api_version for api_version, _, kind in (text.partition(" ") for text in status.leftovers.kinds)}
    refs = []
    for text in status.leftovers.kept:
        kind, _, place = text.partition(" ")
        namespace, _, name = place.rpartition("/")
        refs.append(Ref(versions.get(kind, "v1"), kind, namespace, name))
    return [ref for ref in refs if ref.holds_data]
