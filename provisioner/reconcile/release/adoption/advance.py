"""After Helm: hands the nodes over and retires the old objects. It holds Ready back until that is done."""

from dataclasses import dataclass

from provisioner.api.adoption import Entry, Progress
from provisioner.api.errors import ProvisionerError
from provisioner.api.inventory import Listing
from provisioner.api.release import Record
from provisioner.api.spec import Spec
from provisioner.api.status import HEALTHY, INSTALLED
from provisioner.cluster import health
from provisioner.cluster.client import refusal_of
from provisioner.reconcile.journal import Journal
from provisioner.reconcile.notices import Notice
from provisioner.reconcile.release.adoption.admit import new_replacements
from provisioner.reconcile.release.adoption.marks import unmark
from provisioner.reconcile.release.adoption.nodes import Nodes
from provisioner.reconcile.release.adoption.progress import recorded, save, unfinished
from provisioner.reconcile.release.deleter import Deleter
from provisioner.reconcile.results import Held, Result
from provisioner.reconcile.target import Target

POLL = 0.25  # A node has no pod of either DaemonSet while we wait.
SLOW_POLL = 2.0


async def advance(spec: Spec, target: Target, journal: Journal) -> Result:
    if spec.suspend or not (spec.adopt.replaces or unfinished(journal.status)):
        return Result()
    try:
        return await _Takeover(spec, target, journal).advance() or Result()
    except ProvisionerError as error:
        return Held("ReconcileFailed", f"The adoption cannot go on: {refusal_of(error)}", again_in=5 * SLOW_POLL)


def _waiting(message: str, again_in: float | None = None) -> Held:
    return Held("Progressing", message, only_if_healthy=True, again_in=again_in)


@dataclass(frozen=True)
class _Takeover:
    spec: Spec
    target: Target
    journal: Journal

    async def advance(self) -> Result | None:
        journal, is_enabled, release = self.journal, self.spec.adopt.enabled, await self.target.release()
        is_installed = release is not None and release.is_ours and journal.is_true(INSTALLED)
        record = await self.target.deployed_record() if is_enabled and is_installed else None
        if record:
            await self._take_in_later_entries(record)
        progress = unfinished(journal.status)
        if progress is None:
            return None
        if record and progress.phase == "Adopting":
            progress.phase = "Replacing"
            await save(progress, self.target, journal)
        is_healthy = record is not None and journal.is_true(HEALTHY)
        for entry in progress.replaced:
            if entry.successor and not entry.is_done:
                return await self._hand_over(progress, entry, is_healthy)
        if not is_enabled:
            return _waiting(
                "The adoption is not finished; set spec.adopt.enabled again, or delete the BundleDeployment"
            )
        if not (is_healthy and record):
            return None
        # Workloads go first, so that no pod outlives its account or its settings.
        for entry in sorted(progress.replaced, key=lambda entry: not health.has_health(entry.ref)):
            if not entry.is_done and (waiting := await self._retire(progress, entry)):
                return waiting
        await self._give_back_unused(progress, record)
        progress.phase = "Complete"
        await save(progress, self.target, journal)
        message = "The adoption is complete; do not run `kubectl delete -f` on the old manifest"
        await journal.announce(Notice("Adopted", message))
        return Result(again_in=0)  # Drift repair, and what is left of a predecessor, have waited for this.

    async def _take_in_later_entries(self, record: Record) -> None:
        """`replaces` may grow with no change to the chart, and so with no Helm action."""
        survey, progress = self.target.survey, recorded(self.journal.status)
        if entries := await new_replacements(self.spec, survey, progress, await survey.placed(record.objects)):
            if progress is None or progress.phase == "Complete":
                progress = Progress(phase="Replacing", release="Ours", replaced=progress.replaced if progress else [])
            progress.replaced += entries
            await save(progress, self.target, self.journal)

    def _is_listed(self, entry: Entry) -> bool:
        listed = {(old.kind, old.name) for old in self.spec.adopt.replaces}
        return self.spec.adopt.enabled and (entry.marked or (entry.kind, entry.name) in listed)

    async def _hand_over(self, progress: Progress, entry: Entry, is_healthy: bool) -> Held:
        nodes, subject = Nodes(self.target, entry), f"{entry.ref} to {entry.successor}"
        if entry.step != "Switching" and not self._is_listed(entry):
            if wait := await nodes.hand_back():
                return _waiting(f"Not handing over {subject}: {wait.text}", POLL)
            advice = "enable spec.adopt and list it in replaces, or delete the BundleDeployment"
            return _waiting(f"Not handing over {subject}: {advice}")
        if entry.step == "Waiting":
            if not is_healthy:
                return _waiting(f"Waiting to hand over {subject}")
            entry.step = "HandingOver"
            await save(progress, self.target, self.journal)
        if entry.step == "HandingOver":
            if wait := await nodes.hand_over(healthy=is_healthy):
                again_in = POLL if is_healthy and not wait.is_watched else SLOW_POLL
                return _waiting(f"Handing over {subject}: {wait.text}", again_in)
            entry.step = "Switching"
            await save(progress, self.target, self.journal)
        if wait := await nodes.switch():
            return _waiting(f"Handing over {subject}: {wait.text}", POLL)
        await self._mark_retired(progress, entry)
        return _waiting(f"Handed over {subject}", 0)  # An upgrade may have been waiting.

    async def _retire(self, progress: Progress, entry: Entry) -> Held | None:
        if not self._is_listed(entry):
            progress.replaced = [other for other in progress.replaced if other is not entry]
            return None
        old, is_workload = await self.target.survey.find(entry.ref), health.has_health(entry.ref)
        if old.live and (obstacle := self.target.survey.obstacle(old)):
            raise ProvisionerError(obstacle)
        deleter = Deleter(self.target)
        verdict = await deleter.retire(entry, lambda live: live["metadata"]["uid"] == entry.uid, foreground=is_workload)
        if verdict.because:
            entry.step = "Kept"
            await save(progress, self.target, self.journal)
            await self.journal.announce(
                Notice("LeftAlone", f"Did not retire {entry.ref}, because {verdict.because}", warning=True)
            )
        elif is_workload and old.live and old.live["metadata"]["uid"] == entry.uid:
            return _waiting(f"Waiting for the old {entry.ref} to go", 4 * POLL)
        else:
            await self._mark_retired(progress, entry)
        return None

    async def _give_back_unused(self, progress: Progress, record: Record) -> None:
        """Only a failed revision had these, so they are the user's again."""
        wanted = Listing.of(record.objects, self.target.namespace)
        for entry in [entry for entry in progress.adopted if entry.ref not in wanted and entry.marked and entry.uid]:
            await unmark(self.target.survey, progress, entry)
            await self.target.inventory.remove(Listing.of([entry.ref], self.target.namespace))
            progress.adopted.remove(entry)

    async def _mark_retired(self, progress: Progress, entry: Entry) -> None:
        entry.step = "Retired"
        await save(progress, self.target, self.journal)
        await self.journal.announce(Notice("Retired", f"Retired {entry.ref}"))
