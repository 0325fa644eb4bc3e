"""Step: make the release match the chart and values. Sets Installed, and never uninstalls."""

import asyncio
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import OWNER_NAME
from provisioner.api.plan import Action, plan, wanted_digest
from provisioner.api.release import (
    DIGEST,
    FORMAT,
    FORMAT_VERSION,
    HELM_VERSION,
    REVISION,
    SECRET_VALUES,
    SHARD,
    Release,
    Revision,
    Versions,
)
from provisioner.api.status import HELM_LOG, INSTALLED
from provisioner.api.values import Layer
from provisioner.cluster import namespaces
from provisioner.cluster.client import ApiError
from provisioner.controller import account, definitions, order, prune, rendered, rollback
from provisioner.controller.action import HelmAction, failure_reason, report_failure, report_lock
from provisioner.controller.adoption.advance import blocks_helm
from provisioner.controller.run import Run
from provisioner.controller.unpack import Unpacked
from provisioner.formats import bundle
from provisioner.helm.command import Deployment, HelmCommand, HelmError

_QUICK = 2.0  # After a longer action, someone may have edited what it applied first.
_HELM_ACTIONS = (Action.INSTALL, Action.REINSTALL, Action.UPGRADE)


@dataclass(frozen=True)
class Wanted:
    unpacked: Unpacked
    values: list[Layer]
    digest: str
    versions: Versions


async def deploy(run: Run, unpacked: Unpacked, values: list[Layer] | ProvisionerError) -> None:
    versions = replace(unpacked.versions, helm_version=run.tools.helm.version)
    try:
        if isinstance(values, ProvisionerError):
            raise values
        await _converge(run, Wanted(unpacked, values, wanted_digest(unpacked.digest, values), versions))
    except ProvisionerError as error:
        if isinstance(error, ApiError) and error.transient:
            raise
        report_failure(run, failure_reason(await run.release()), str(error), versions)


async def _converge(run: Run, wanted: Wanted) -> None:
    def decide(release: Release | None) -> Action:
        return plan(wanted.digest, release, run.patience, adopt=run.spec.adopt.enabled)

    if await rollback.holds(run, wanted.digest):
        return
    release = await run.release()
    if release and decide(release) is Action.UNLOCK:
        await run.records.unlock(release.latest)
        message = f"Revision {release.latest.number} was left {release.latest.status}; marked it as failed"
        await run.announce("Unlocked", message, warning=True)
        release = await run.release(fresh=True)

    action = decide(release)
    if action in _HELM_ACTIONS:
        await _act(run, wanted, release, action)
    elif release and action is Action.WAIT:
        report_lock(run, release, "Upgrading" if release.ever_deployed else "Installing")
    elif release and action is Action.NONE:
        await _report_installed(run, release)
    elif action is Action.REFUSE:
        raise ProvisionerError(
            f'A Helm release "{run.name}" already exists in the namespace {run.spec.install_namespace}, and no '
            "BundleDeployment made it, so it is left untouched; set spec.adopt.enabled to take it over."
        )


async def _act(run: Run, wanted: Wanted, release: Release | None, action: Action) -> None:
    backoff, attempt = run.memory.action_backoff, (run.bundle.generation, wanted.digest)
    installed = run.status.current(INSTALLED)
    retrying = backoff.has_failed(attempt) and installed is not None and installed.status is False
    if retrying and (remaining := backoff.remaining(time.monotonic(), attempt)):
        run.come_back_in(remaining)
        return
    if blocks_helm(run) or not await order.may_act(run, upgrade=action is Action.UPGRADE):
        return
    creator = run.cluster if run.spec.create_namespace else None
    await namespaces.require(run.tools.cluster, run.spec.install_namespace, creator)
    await account.require_existing(run)
    await prune.note_failure(run, release)

    name = "Upgrade" if action is Action.UPGRADE else "Install"
    versions = replace(wanted.versions, revision=release.latest.number + 1 if release else 1)
    helm_action = HelmAction(run, name, versions)
    with run.tools.fetcher.context.cache.use(wanted.unpacked.digest) as root:
        async with helm_action.turn(retrying=retrying):
            # The wait for a slot can be long. Whatever changed meanwhile has queued another reconcile.
            if run.should_yield or await run.release(fresh=True) != release:
                run.come_back_in(0)
                return
            if not await order.may_act(run, upgrade=False):
                return
            if release and release.deployed:
                await run.record(release.deployed)  # Helm's errors may quote the old secrets.
                await _forget_removed_apis(run, release.deployed, fresh=retrying)
            began, run.memory.acting = time.monotonic(), True
            try:
                cause = await helm_action.perform(partial(_call_helm, run, wanted, versions, root, action))
            finally:
                run.memory.acting = False
    run.just_applied = cause is None and time.monotonic() - began < _QUICK

    release = await run.release(fresh=True)
    if cause is None and not (release and release.matches(wanted.digest)):
        cause = "Helm succeeded, but its record does not show this revision as deployed"
    if not release or release.latest.number != versions.revision:
        versions = wanted.versions  # It failed before it made a revision.
    run.status.add_history(name, versions, cause, time.time())
    await prune.note_failure(run, release)
    if cause is None and release:
        backoff.reset()
        await _report_installed(run, release)
    else:
        run.come_back_in(backoff.failed(time.monotonic(), attempt))
        report_failure(run, f"{name}Failed", cause or "", versions)
    await _announce(run, name, cause)
    if cause and action is Action.UPGRADE and versions.revision and not run.superseded:
        await rollback.begin(run, wanted.digest)
    if release and action is Action.REINSTALL:
        await _trim_history(run, release)


async def _forget_removed_apis(run: Run, deployed: Revision, *, fresh: bool) -> None:
    """Helm refuses to upgrade from a record that names an API version which the cluster has since dropped."""
    record = await run.record(deployed)
    kinds = {(ref.api_version, ref.kind) for ref in record.objects} if record else set()
    if gone := {kind for kind in kinds if not await run.tools.discovery.find(*kind, fresh=fresh)}:
        await run.records.forget(deployed, lambda ref: (ref.api_version, ref.kind) in gone)


async def _call_helm(
    run: Run, wanted: Wanted, versions: Versions, root: Path, action: Action, helm: HelmCommand
) -> None:
    chart = await asyncio.to_thread(bundle.prepare, root, run.name, run.spec, wanted.values, helm.scratch)
    updates = await definitions.prepare(run, chart, first=action is not Action.UPGRADE)
    inspection = rendered.Inspection(run, updates)
    deployment = Deployment(
        run.name, run.spec, chart.path, wanted.values, _record_labels(run, wanted, versions), inspection.transform
    )
    try:
        if action is Action.UPGRADE:
            await helm.upgrade(deployment)
        else:
            await helm.install(deployment, replace=action is Action.REINSTALL)
    except HelmError as error:
        await inspection.explain(error)
        raise


def _record_labels(run: Run, wanted: Wanted, versions: Versions) -> dict[str, str]:
    return {
        OWNER_NAME: run.name,
        FORMAT: FORMAT_VERSION,
        DIGEST: wanted.digest,
        REVISION: str(versions.revision),
        HELM_VERSION: versions.helm_version,
        SHARD: run.tools.policy.shard.name,
        SECRET_VALUES: str(any(each.is_secret for each in wanted.values)).lower(),
    }


async def _report_installed(run: Run, release: Release) -> None:
    record = await run.record(release.latest)
    if record is None:  # Deleted just now, and the watch will say so.
        return
    message = f"Instantiated bundle {run.name} successfully: {record.versions}"
    run.status.set(INSTALLED, True, "InstallationSucceeded", public=message)
    helm_log = run.status.get(HELM_LOG)
    if helm_log is None or helm_log.status is None:
        action = helm_log.reason if helm_log else "Upgrade" if release.revisions[1:] else "Install"
        note = f"[Revision {release.latest.number} is deployed; the rest of its log was not recorded.]"
        run.status.set(HELM_LOG, True, action, f"{helm_log.message}\n{note}" if helm_log else note)


async def _announce(run: Run, action: str, cause: str | None) -> None:
    if installed := run.status.get(INSTALLED):
        await run.announce(action + ("Failed" if cause else "Succeeded"), installed.message, warning=bool(cause))
    if unknown := sorted(run.spec.config.model_extra or ()):  # rukpak accepted them, so they cannot be an error.
        message = f"spec.config.{unknown[0]} has no effect; chart values go under spec.config.values"
        await run.announce("UnknownConfig", message, warning=True)


async def _trim_history(run: Run, release: Release) -> None:
    """`helm install --replace` has no --history-max, so retries would pile up records."""
    if limit := run.spec.helm.history_limit:
        for revision in release.revisions[:-limit]:
            await run.records.delete(revision)
