"""The job that goes back to an earlier revision."""

from dataclasses import replace
from urllib.parse import unquote

from provisioner.api import planner
from provisioner.api.deletion import Occasion
from provisioner.api.errors import ProvisionerError
from provisioner.api.inventory import Listing
from provisioner.api.release import DIGEST, RESTORES, Release, own_labels
from provisioner.api.spec import Spec
from provisioner.helm.command import Helm, HelmCommand
from provisioner.helm.content import Content
from provisioner.helm.gateway.guard import Guard
from provisioner.helm.gateway.traffic import Additions, NewRevision, Reads
from provisioner.reconcile.journal import Journal
from provisioner.reconcile.release.adoption import successors
from provisioner.reconcile.release.deleter import Deleter
from provisioner.reconcile.release.job import Job
from provisioner.reconcile.results import Result
from provisioner.reconcile.target import Target


async def job(
    to_revision: int, release: Release, spec: Spec, target: Target, journal: Journal, helm: Helm, shard: str
) -> Job:
    earlier = next((revision for revision in release.revisions if revision.number == to_revision), None)
    record = await target.record(earlier) if earlier else None
    if not (earlier and record):
        way_out = "resume" if journal.status.hold else "retry"
        raise ProvisionerError(f"its record is gone; correct the spec, or run `kubectl bundle {way_out}`")
    number, server_side = release.latest.number + 1, planner.applies_on_server(spec, helm.major, record)
    # `helm rollback` copies the earlier revision's labels, and has no flag for others. So the gateway sets them.
    labels = own_labels(target.name, number, helm.version, shard)
    labels[DIGEST] = earlier.labels.get(DIGEST, "") if earlier.made_by_us else ""
    labels[RESTORES] = f"{number}.{earlier.origin}"
    deleter = Deleter(target)
    guard = deleter.guard(Occasion.DROPPED)

    async def run(command: HelmCommand) -> None:
        await command.roll_back(target.release_name, spec, earlier.number, server_side=server_side, trim_history=False)

    async def admit(content: Content, _: Reads) -> Additions:
        await _instruct(guard, release, content, target)
        await target.inventory.add_revision(content)
        return successors.confinements(content.documents, journal.status, target.namespace)

    async def obstacle() -> Result | None:
        return successors.obstacle(journal.status)

    versions = replace(record.versions, revision=number, helm_version=helm.version)
    attempt = f"rollback {hold.time}" if (hold := journal.status.hold) else "rollback"
    return Job("Rollback", versions, attempt, run, guard, NewRevision(number, admit, labels), obstacle, deleter=deleter)


async def _instruct(guard: Guard, release: Release, content: Content, target: Target) -> None:
    """Helm checks no owner in a rollback. Nobody can edit the old revision, so what is now another's is passed over."""
    survey, latest = target.survey, await target.record(release.latest)
    current = Listing.of(latest.objects if latest else (), target.namespace)
    for found in await survey.rendered(content.documents):
        if not (found.live and found.path):
            continue
        is_returning = found.ref not in current
        if is_returning:
            guard.hide([unquote(found.path)])
        if survey.obstacle(found) or (survey.is_clash(found) and (is_returning or found.ref.holds_data)):
            guard.pass_over({unquote(found.path): found.live})
