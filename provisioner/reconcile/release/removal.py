"""What happens to a release when its bundle is deleted. It needs neither the source nor the namespace."""

from provisioner.api.bundle_status import BundleStatus
from provisioner.api.plan import Action
from provisioner.api.spec import Spec
from provisioner.cluster import leftovers as live_leftovers
from provisioner.cluster import namespaces
from provisioner.cluster.installed import Installed
from provisioner.reconcile.order import RECHECK
from provisioner.reconcile.release import leftovers
from provisioner.reconcile.release.adoption.abandon import Next, abandon
from provisioner.reconcile.release.converge import Converger
from provisioner.reconcile.report import Notice
from provisioner.reconcile.results import Removing
from provisioner.reconcile.target import Target


def has_made_a_revision(status: BundleStatus) -> bool:
    return any(entry.revision for entry in status.history)


async def remove(converger: Converger, installed: Installed) -> bool:
    """Return whether the bundle may go now. If not, the journal has why."""
    spec, target, journal = converger.bundle.spec, converger.target, converger.journal
    step = await abandon(spec, target, journal)
    if step is Next.WAIT:
        return False
    if spec.deletion_policy == "Orphan":
        await journal.announce(
            Notice("Orphaned", "Kept the release and its objects, because spec.deletionPolicy is Orphan")
        )
        return True
    if step is Next.LET_GO:
        return True
    if not await _uninstall(converger):
        return False
    if remaining := await _remaining(spec, journal.status, target, installed):
        journal.add(remaining)
    return remaining is None


async def _uninstall(converger: Converger) -> bool:
    """Return whether nothing of ours is left."""
    target, journal = converger.target, converger.journal
    release = await target.release(fresh=True)
    loses_its_records = release and release.is_ours and await namespaces.phase(target.own, target.namespace) != "Active"
    if not loses_its_records:
        action = await converger.uninstall()
        if action is Action.REFUSE:
            message = "Left the Helm release of this name untouched: no BundleDeployment made it"
            await journal.announce(Notice("ReleaseKept", message))
            return True
        if action is not Action.NONE:
            return False
    # If the records went with their namespace, what the chart put elsewhere is still there.
    was_uninstalled = any(
        (last.action, last.result) == ("Uninstall", "Succeeded") for last in journal.status.history[:1]
    )
    if loses_its_records or (has_made_a_revision(journal.status) and not was_uninstalled):
        await leftovers.delete_all(await target.discovery.everything(), converger.bundle.spec, target)
    return True


async def _remaining(spec: Spec, status: BundleStatus, target: Target, installed: Installed) -> Removing | None:
    """What this bundle depends on may be removed next, so its pods and finalizers must have finished."""
    if not spec.depends_on:
        return None
    resources = await leftovers.resources_of(status.removing, target.discovery)
    waiting_for = [
        str(leftover.ref) + (f" (finalizers: {', '.join(leftover.finalizers)})" if leftover.finalizers else "")
        for leftover in await live_leftovers.find(target.cluster, resources, target.name, target.namespace)
        if leftover.deleting
    ]
    if await namespaces.phase(target.own, target.namespace) == "Terminating":
        waiting_for.append(f"the namespace {target.namespace}")
    if not waiting_for:
        return None
    for resource in resources:
        installed.watch(resource)
    more = f", and {len(waiting_for) - 1} more" if waiting_for[1:] else ""
    return Removing(f"Waiting until this and its pods are gone: {waiting_for[0]}{more}", again_in=RECHECK)
