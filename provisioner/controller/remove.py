"""Step: uninstall a deleted bundle, then let it go. It needs neither the source nor the namespace."""

import time
from collections.abc import Iterable
from dataclasses import replace

import structlog

from provisioner.api.plan import Action, plan_removal
from provisioner.api.release import Release, Versions
from provisioner.api.status import INSTALLED
from provisioner.cluster import leftovers, namespaces
from provisioner.cluster.discovery import Resource
from provisioner.controller import order
from provisioner.controller.action import HelmAction, report_failure, report_lock
from provisioner.controller.adoption.abandon import Next, abandon
from provisioner.controller.run import Run

log = structlog.get_logger()


async def remove(run: Run) -> None:
    orphan = run.spec.deletion_policy == "Orphan"
    if not (orphan or await order.may_remove(run)) or (step := await abandon(run)) is Next.WAIT:
        return
    if orphan:
        await run.announce("Orphaned", "Kept the release and its objects, because spec.deletionPolicy is Orphan")
    elif step is Next.UNINSTALL and not (await _uninstall(run) and await _all_gone(run)):
        return
    await run.set_finalizers(run.bundle.foreign_finalizers)
    run.finished = True


async def _uninstall(run: Run) -> bool:
    """Return whether nothing of ours is left."""
    release = await run.release(fresh=True)
    action = plan_removal(release, run.patience)
    if action is Action.REFUSE:
        await run.announce("ReleaseKept", "Left the Helm release of this name untouched: no BundleDeployment made it")
        return True
    if release and action is Action.WAIT:
        report_lock(run, release, "Uninstalling")
        return False
    if release and await namespaces.phase(run.tools.cluster, run.spec.install_namespace) == "Active":
        return await _run_helm(run, release)
    # The record went, or is going, with its namespace. What the chart put elsewhere is still there.
    history = run.status.fields.get("history", [])
    uninstalled = bool(history) and (history[0]["action"], history[0]["result"]) == ("Uninstall", "Succeeded")
    if release or (not uninstalled and any("revision" in each for each in history)):
        await _delete_leftovers(run, await run.tools.discovery.everything())
    return True


async def _run_helm(run: Run, release: Release) -> bool:
    backoff, attempt = run.memory.action_backoff, (run.bundle.generation, "uninstall")
    if remaining := backoff.remaining(time.monotonic(), attempt):
        run.come_back_in(remaining)
        return False
    # Helm deletes what the latest revision lists. After a failure, other revisions may have objects too.
    had_failure = any(each.status not in ("deployed", "superseded") for each in release.revisions)
    revisions = release.revisions if had_failure else [release.latest]
    records = [record for each in revisions if (record := await run.record(each))]
    kinds = {(ref.api_version, ref.kind) for record in records for ref in record.objects}
    resources = {kind: await run.tools.discovery.find(*kind, fresh=True) for kind in kinds}
    if unserved := {kind for kind, resource in resources.items() if resource is None}:  # Helm would refuse.
        await run.records.forget(release.latest, lambda ref: (ref.api_version, ref.kind) in unserved)

    if run.spec.depends_on:  # Helm's record will be gone while we still wait for these.
        run.status.fields["removing"] = sorted(f"{version} {kind}" for version, kind in kinds)
        await run.write_status()

    versions = replace(records[-1].versions if records else Versions(), helm_version=run.tools.helm.version)
    action = HelmAction(run, "Uninstall", versions)
    async with action.turn(retrying=backoff.has_failed(attempt)):
        if run.should_yield:  # Perhaps to deletionPolicy: Orphan.
            run.come_back_in(0)
            return False
        cause = await action.perform(lambda helm: helm.remove(run.name, run.spec))
    run.status.add_history("Uninstall", versions, cause, time.time())
    if cause:
        run.come_back_in(backoff.failed(time.monotonic(), attempt))
        advice = "; set spec.helm.disableHooks to skip the hooks, or spec.deletionPolicy: Orphan to keep the release"
        report_failure(run, "UninstallFailed", cause + advice, versions)
        if installed := run.status.get(INSTALLED):
            await run.announce("UninstallFailed", installed.message, warning=True)
        return False
    if had_failure:
        await _delete_leftovers(run, filter(None, resources.values()))
    await run.announce("UninstallSucceeded", f"Uninstalled {versions}")
    return True


async def _all_gone(run: Run) -> bool:
    """What this bundle depends on may be removed next, so its pods and finalizers must have finished."""
    if not run.spec.depends_on:
        return True
    resources = [await run.tools.discovery.find(*each.split()) for each in run.status.fields.get("removing", [])]
    found = await leftovers.find(run.cluster, filter(None, resources), run.name, run.spec.install_namespace)
    waiting_for = [
        str(each.ref) + (f" (finalizers: {', '.join(each.finalizers)})" if each.finalizers else "")
        for each in found
        if each.deleting
    ]
    if await namespaces.phase(run.tools.cluster, run.spec.install_namespace) == "Terminating":
        waiting_for.append(f"the namespace {run.spec.install_namespace}")
    for resource in filter(None, resources):
        run.tools.installed.watch(resource)
    if waiting_for:
        more = f", and {len(waiting_for) - 1} more" if waiting_for[1:] else ""
        run.status.set(
            INSTALLED, None, "Uninstalling", public=f"Waiting until this and its pods are gone: {waiting_for[0]}{more}"
        )
        run.come_back_in(order.RECHECK)
    return not waiting_for


async def _delete_leftovers(run: Run, resources: Iterable[Resource]) -> None:
    for leftover in await leftovers.find(run.cluster, resources, run.name, run.spec.install_namespace):
        if leftover.deleting:
            continue
        await run.cluster.delete(leftover.path, leftover.uid, foreground=bool(run.spec.depends_on))
        log.info("Deleted an object that Helm's record did not cover", object=str(leftover.ref))
