"""The job that uninstalls a release."""

from dataclasses import replace

from provisioner.api.release import Release, Versions
from provisioner.api.spec import Spec
from provisioner.helm.command import Helm, HelmCommand
from provisioner.reconcile.journal import Journal
from provisioner.reconcile.release import leftovers
from provisioner.reconcile.release.job import Job
from provisioner.reconcile.results import RemovalNoted
from provisioner.reconcile.target import Target

_ADVICE = "; set spec.helm.disableHooks to skip the hooks, or spec.deletionPolicy: Orphan to keep the release"


async def job(release: Release, spec: Spec, target: Target, journal: Journal, helm: Helm) -> Job:
    # Helm deletes what the latest revision lists. After a failure, other revisions may have objects too.
    had_failure = any(revision.status not in ("deployed", "superseded") for revision in release.revisions)
    revisions = release.revisions if had_failure else [release.latest]
    records = [record for revision in revisions if (record := await target.record(revision))]
    kinds = leftovers.kinds_of(ref for record in records for ref in record.objects)

    async def prepare() -> None:
        if spec.depends_on:  # Helm's record will be gone while we still wait for these.
            await journal.checkpoint(RemovalNoted(kinds))

    async def run(command: HelmCommand) -> None:
        resources = await leftovers.resources_of(kinds, target.discovery, fresh=True)
        if len(resources) < len(kinds):  # Helm would refuse a kind that the cluster no longer serves.
            served = {(resource.api_version, resource.kind) for resource in resources}
            await target.records.forget(release.latest, lambda ref: (ref.api_version, ref.kind) not in served)
        await command.remove(target.name, spec)
        if had_failure:
            await leftovers.delete_all(resources, spec, target)

    versions = replace(records[-1].versions if records else Versions(), helm_version=helm.version)
    return Job("Uninstall", versions, "uninstall", run, prepare=prepare, advice=_ADVICE)
