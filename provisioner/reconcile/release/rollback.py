"""The job that goes back to an earlier revision."""

from dataclasses import replace

from provisioner.api import planner
from provisioner.api.bundle_status import Rollback
from provisioner.api.errors import ProvisionerError
from provisioner.api.release import DIGEST, Record, Release, own_labels
from provisioner.api.spec import Spec
from provisioner.helm.command import Helm, HelmCommand
from provisioner.helm.content import Content
from provisioner.helm.gateway.traffic import Additions, NewRevision, Reads
from provisioner.reconcile.journal import Journal
from provisioner.reconcile.release.adoption import successors
from provisioner.reconcile.release.job import Job
from provisioner.reconcile.results import Result
from provisioner.reconcile.target import Target


async def job(
    rollback: Rollback, release: Release, spec: Spec, target: Target, journal: Journal, helm: Helm, shard: str
) -> Job:
    earlier = next((revision for revision in release.revisions if revision.number == rollback.to_revision), None)
    record = await target.record(earlier) if earlier else None
    if not (earlier and record):
        raise ProvisionerError("its record is gone; correct the spec, or run `kubectl bundle retry`")
    number, server_side = release.latest.number + 1, planner.applies_on_server(spec, helm.major, record)
    # `helm rollback` copies the earlier revision's labels, and has no flag for others. So the gateway sets them.
    labels = own_labels(target.name, number, helm.version, shard)
    labels[DIGEST] = earlier.labels.get(DIGEST, "") if earlier.made_by_us else ""

    async def run(command: HelmCommand) -> None:
        await _spare_data(release, record, target)
        await command.roll_back(target.name, spec, earlier.number, server_side=server_side, trim_history=False)

    async def admit(content: Content, _: Reads) -> Additions:
        return successors.confinements(content.documents, journal.status, target.namespace)

    async def obstacle() -> Result | None:
        return successors.obstacle(journal.status)

    versions = replace(record.versions, revision=number, helm_version=helm.version)
    return Job("Rollback", versions, "rollback", run, NewRevision(number, admit, labels), obstacle)


async def _spare_data(release: Release, earlier: Record, target: Target) -> None:
    """Helm would delete what only the failed revision has, even a volume."""
    failed, staying = await target.record(release.latest), {(ref.kind, ref.name) for ref in earlier.objects}
    spared = {
        ref for ref in (failed.objects if failed else ()) if ref.holds_data and (ref.kind, ref.name) not in staying
    }
    if spared:
        await target.records.forget(release.latest, spared.__contains__)
