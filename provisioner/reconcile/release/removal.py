"""What happens to a release when its bundle is deleted. It needs neither the source nor the namespace."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace

import structlog

from provisioner.api import manifests
from provisioner.api.bundle_status import BundleStatus, Leftovers
from provisioner.api.deletion import Decision, Occasion, Verdict
from provisioner.api.inventory import Inventory, Listing
from provisioner.api.manifests import Ref
from provisioner.api.names import OWNER_NAME
from provisioner.api.plan import Action
from provisioner.api.release import Release, Versions
from provisioner.api.spec import Spec
from provisioner.cluster import leftovers as live_leftovers
from provisioner.cluster import namespaces
from provisioner.cluster.client import ApiError
from provisioner.cluster.installed import Installed
from provisioner.reconcile.journal import Journal
from provisioner.reconcile.notices import Notice
from provisioner.reconcile.order import RECHECK
from provisioner.reconcile.release import leftovers, own_release, terminating
from provisioner.reconcile.release.adoption.abandon import Next, abandon
from provisioner.reconcile.release.adoption.progress import unfinished
from provisioner.reconcile.release.converge import Converger
from provisioner.reconcile.release.deleter import Deleter
from provisioner.reconcile.results import Failed, LeftoversNoted, RemovalNoted, Removing, Result
from provisioner.reconcile.target import Target

log = structlog.get_logger()


async def remove(converger: Converger, installed: Installed) -> bool:
    """Return whether the bundle may go now. If not, the journal has why."""
    spec, target, journal = converger.bundle.spec, converger.target, converger.journal
    step = await abandon(spec, target, journal)
    if step is Next.WAIT:
        return False
    if own_release.holds_the_controller(target):
        message = f"Kept the release, because it is the controller's own; {own_release.how_to_uninstall(target)}"
        await journal.announce(Notice("Orphaned", message))
    elif spec.deletion_policy == "Orphan":
        message = "Kept the release and its objects, because of spec.deletionPolicy: Orphan or --cascade=orphan"
        await journal.announce(Notice("Orphaned", message))
    elif step is Next.UNINSTALL:
        if not await _uninstall(converger, deleter := Deleter(target)):
            return False
        held = await _held(spec, target, deleter, installed)
        if remaining := held or await _remaining(spec, journal, target, installed):
            journal.add(remaining)
            return False
        await _announce_success(journal)
    legacy = _legacy(target.inventory.current, journal.status, is_orphaned=spec.deletion_policy == "Orphan")
    await (target.inventory.discard() if legacy == Inventory(target.namespace) else target.inventory.store(legacy))
    return True


def _legacy(inventory: Inventory, status: BundleStatus, *, is_orphaned: bool) -> Inventory:
    """What the next bundle of this name must know, and could not learn from Helm's records."""
    legacy = Inventory(inventory.namespace)
    if is_orphaned:
        kept = inventory.objects & Listing.of(status.leftovers.kept_refs if status.leftovers else (), legacy.namespace)
        adoption = inventory.adoption if unfinished(status) or inventory.spared & kept else None
        return replace(legacy, objects=kept, spared=inventory.spared & kept, adoption=adoption)
    # What an abandoned adoption has added must not be taken for a live release, whose install hooks have run.
    adoption = unfinished(status)
    is_abandoned = adoption is not None and (adoption.phase, adoption.release) == ("Adopting", "New")
    was_abandoned = inventory == replace(legacy, is_installed=False)  # By an earlier bundle, and this one did nothing.
    return replace(legacy, is_installed=False) if is_abandoned or was_abandoned else legacy


async def _uninstall(converger: Converger, deleter: Deleter) -> bool:
    """Return whether nothing is left to delete."""
    spec, target, journal = converger.bundle.spec, converger.target, converger.journal
    release = await target.release(fresh=True)
    if release and not release.is_ours:
        maker = f"the BundleDeployment {release.other_bundle}" if release.other_bundle else "no BundleDeployment"
        message = f"Left the Helm release of this name untouched: {maker} made it"
        await journal.announce(Notice("ReleaseKept", message))
        return True
    if release:
        await target.inventory.remove(await _kept_by_the_chart(release, target))
    elif not target.inventory.is_stored:
        await _warn_of_lost_records(journal, target)
    if spec.depends_on and (objects := target.inventory.current.objects) and not journal.status.removing:
        await journal.checkpoint(RemovalNoted(leftovers.kinds_of(objects)))
    # Helm cannot work in a namespace that is being deleted, and its records are about to go.
    is_helms = release and await namespaces.phase(target.own, target.namespace) == "Active"
    if is_helms and await converger.uninstall(deleter) is not Action.NONE:
        return False
    await _delete_the_rest(spec, target, journal, deleter)
    return True


async def _kept_by_the_chart(release: Release, target: Target) -> Listing:
    """Helm goes by the manifest, even if the annotation has been taken off the object."""
    record = await target.record_with_own_rights(release.latest)
    manifest = record.manifest if record else ""
    documents = await asyncio.to_thread(manifests.split, manifest) if "resource-policy" in manifest else []
    return Listing.of((ref for document in documents for ref in document.kept_refs()), target.namespace)


async def _warn_of_lost_records(journal: Journal, target: Target) -> None:
    history = journal.status.history
    was_uninstalled = any((last.action, last.result) == ("Uninstall", "Succeeded") for last in history[:1])
    if any(entry.revision for entry in history) and not was_uninstalled:
        message = (
            "Helm's records and the inventory are both gone, so nothing was deleted; "
            f"what is left has the label {OWNER_NAME}={target.name}"
        )
        await journal.announce(Notice("LeftAlone", message, warning=True))


async def _delete_the_rest(spec: Spec, target: Target, journal: Journal, deleter: Deleter) -> None:
    """Helm knows only its latest revision. What it had to leave is judged again, since it may be vacant by now."""
    for listed in leftovers.in_order(target.inventory.current.objects):
        ref, _ = await deleter.locate(listed)
        earlier = deleter.verdicts.get(ref)
        try:
            if not (earlier and earlier.decision is Decision.DELETE):
                deleter.verdicts.pop(ref, None)
                verdict = await deleter.delete(ref, Occasion.UNINSTALLED, foreground=bool(spec.depends_on))
                if verdict.decision is Decision.DELETE:
                    log.info("Deleted an object that Helm's record did not cover", object=str(ref))
        except ApiError as error:
            advice = "; mend that, or set spec.deletionPolicy: Orphan to leave the rest"
            raise ApiError(error.code, f"{error}{advice}") from error
    verdicts = {ref: verdict for ref, verdict in deleter.verdicts.items() if ref in target.inventory.current.objects}
    kept = [ref for ref, verdict in verdicts.items() if verdict.decision is Decision.KEEP]
    await leftovers.announce_spared(verdicts, "delete it by hand when nothing needs it", journal.announce)
    if kept:
        names = tuple(sorted(map(str, kept)))
        await journal.checkpoint(LeftoversNoted(Leftovers(kinds=leftovers.kinds_of(kept), kept=names)))
    held = Listing.of((item.ref for item in await deleter.still_held()), target.namespace)
    if spec.depends_on or held:  # There will be more passes, which need look only at these.
        awaited = held | _deleted_elsewhere(verdicts, target) if spec.depends_on else held
        await target.inventory.store(replace(target.inventory.current, objects=awaited, is_installed=None))


def _deleted_elsewhere(verdicts: Mapping[Ref, Verdict], target: Target) -> Listing:
    """Outside installNamespace `_remaining` waits only for what is listed."""
    staying = [ref for ref, verdict in verdicts.items() if verdict.decision is not Decision.DELETE]
    deleted = target.inventory.current.objects - Listing.of(staying, target.namespace)
    return Listing.of((ref for ref in deleted if ref.namespace != target.namespace), target.namespace)


async def _held(spec: Spec, target: Target, deleter: Deleter, installed: Installed) -> Result | None:
    if not (held := list(deleter.held.values())):
        return None
    await terminating.watch(held, target, installed)
    what = f"{await terminating.describe(held, target)}; or set spec.deletionPolicy: Orphan to stop waiting"
    if terminating.is_overdue(held, spec):
        return Failed("Uninstall", f"This is still not gone after spec.timeout: {what}", again_in=RECHECK)
    return Removing(f"Waiting until this is gone: {what}", again_in=terminating.next_look(held, spec))


async def _announce_success(journal: Journal) -> None:
    for last in journal.status.history[:1]:
        if (last.action, last.result) == ("Uninstall", "Succeeded"):
            versions = Versions(last.chart, last.chart_version, last.app_version, last.helm_version, last.revision)
            await journal.announce(Notice("UninstallSucceeded", f"Uninstalled {versions}"))


async def _remaining(spec: Spec, journal: Journal, target: Target, installed: Installed) -> Removing | None:
    """What this bundle depends on may be removed next, so its pods and finalizers must have finished."""
    if not spec.depends_on:
        return None
    kinds = journal.status.removing
    refs = [Ref(api_version, kind, "", "") for api_version, _, kind in (text.partition(" ") for text in kinds)]
    resources = [resource for ref in refs if (resource := await target.discovery.in_any_version(ref, fresh=True))]
    waiting_for = [
        str(leftover.ref) + (f" (finalizers: {', '.join(leftover.finalizers)})" if leftover.finalizers else "")
        for leftover in await live_leftovers.find(
            target.own, resources, target.name, target.namespace, target.release_name
        )
        # Anyone can put our marks on an object in a namespace of their own.
        if leftover.deleting
        and (leftover.ref.namespace in ("", target.namespace) or leftover.ref in target.inventory.current.objects)
    ]
    ending = await namespaces.termination(target.own, target.namespace)
    if ending and not ending.is_only_a_broken_group:
        waiting_for.append(f"the namespace {target.namespace}" + (f" ({ending.cause})" if ending.cause else ""))
    if not waiting_for:
        if ending:
            message = f"Did not wait for the namespace {target.namespace}, which a broken API holds: {ending.cause}"
            await journal.announce(Notice("LeftAlone", message, warning=True))
        return None
    for resource in resources:
        installed.watch(resource)
    more = f", and {len(waiting_for) - 1} more" if waiting_for[1:] else ""
    return Removing(f"Waiting until this and its pods are gone: {waiting_for[0]}{more}", again_in=RECHECK)
