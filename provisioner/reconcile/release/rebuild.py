"""Recognises a release whose records were lost, and gives it one again, so that Helm upgrades and does not install."""

from dataclasses import dataclass, replace

from provisioner.api import liveness
from provisioner.api.bundle_status import BundleStatus
from provisioner.api.inventory import Inventory, Listing
from provisioner.api.names import OWNER_NAME
from provisioner.api.readiness import is_true
from provisioner.api.release import FORMAT, FORMAT_VERSION, SECRET_VALUES, Record
from provisioner.api.spec import Spec
from provisioner.api.status import READY
from provisioner.cluster.survey import Survey
from provisioner.helm.content import Content, unpack
from provisioner.reconcile.journal import Journal
from provisioner.reconcile.notices import Notice
from provisioner.reconcile.release.adoption.progress import assumed, save
from provisioner.reconcile.release.desired import Desired
from provisioner.reconcile.target import Target


@dataclass
class LiveRelease(Exception):
    """It stops an install before Helm has changed anything."""

    content: Content  # What Helm was about to install.
    has_secret_values: bool


async def is_live(
    content: Content, previous: Record | None, status: BundleStatus, target: Target, survey: Survey
) -> bool:
    """For an install. `previous` is the latest record, if a failed one is left."""
    inventory = target.inventory.current
    if not _may_have_been_installed(inventory, previous, status):
        return False
    # Data that an upgrade has kept would outlive `helm uninstall` too.
    kept = Listing.of(status.leftovers.kept_refs if status.leftovers else (), target.namespace)
    earlier = Listing(frozenset(ref for ref in inventory.objects if not ref.holds_data)) - inventory.spared
    found = await survey.find_all((Listing.of(content.objects, target.namespace) | earlier) - kept)
    objects = {item.ref: item.live for item in found}
    if liveness.is_live(objects, target.name, target.namespace, target.release_name):
        return True
    if not target.inventory.is_stored:  # The bundle is new, so these may be what an uninstall has left.
        return False
    listed = {ref: live for ref, live in objects.items() if ref in inventory.objects}
    hooks = [item.live for item in await survey.find_all(inventory.hooks) if item.live]
    return liveness.is_whole(listed, hooks, target.name, target.namespace, target.release_name)


def _may_have_been_installed(inventory: Inventory, previous: Record | None, status: BundleStatus) -> bool:
    if inventory.is_installed is not None:
        return inventory.is_installed
    if previous:
        return previous.is_upgrade
    last = next((entry for entry in status.history if entry.revision), None)
    return last is None or (last.action, last.result) != ("Install", "Failed")


async def rebuild(found: LiveRelease, spec: Spec, target: Target, journal: Journal) -> None:
    status, release = journal.status, await target.release(fresh=True)
    objects = Listing.of(found.content.objects, target.namespace)
    has_a_past = target.inventory.is_stored or status.adoption or any(entry.revision for entry in status.history)
    if spec.adopt.enabled and not has_a_past:
        await save(await assumed(objects, target, is_new_release=False), target, journal)
    await target.inventory.spare(objects)  # The upgrade would drop what the chart renders only on install.
    # Above every number that the status knows, so that no rollback takes it for the last healthy revision.
    known = [status.last_healthy_revision, *(entry.revision for entry in status.history)]
    fields = unpack(found.content.packed)
    fields["version"] = max(*known, release.latest.number if release else 0) + 1
    fields["info"] |= {"status": "superseded", "description": "Stands for lost records; it was never applied"}
    labels = {OWNER_NAME: target.name, FORMAT: FORMAT_VERSION, SECRET_VALUES: str(found.has_secret_values).lower()}
    await target.records.create(fields, labels)
    await target.release(fresh=True)
    message = "The release's objects are there, but Helm's record of them is not; upgrading instead of installing"
    await journal.announce(Notice("RecordRebuilt", message, warning=True))


def without_needless_hooks(desired: Desired, generation: int, before: BundleStatus, now: BundleStatus) -> Desired:
    """The upgrade hooks are for a change. The status can show that there is none, unless values come from elsewhere."""
    spec = desired.spec
    if (
        spec.config.values_from
        or not is_true(before, READY, generation)
        or before.resolved_source != now.resolved_source
    ):
        return desired
    return replace(desired, spec=spec.model_copy(update={"helm": spec.helm.model_copy(update={"disable_hooks": True})}))
