"""Whether the deployed revision's objects are healthy, and if not, why."""

from collections.abc import Callable, Mapping

from provisioner.api import planner
from provisioner.api.bundle_status import BundleStatus
from provisioner.api.names import Object
from provisioner.api.release import Record
from provisioner.api.spec import Spec, format_duration
from provisioner.api.status import HEALTHY, INSTALLED
from provisioner.api.text import epoch
from provisioner.cluster import health
from provisioner.cluster.diagnosis import report
from provisioner.cluster.diagnosis.clues import Clues
from provisioner.cluster.diagnosis.examiner import Examiner
from provisioner.cluster.diagnosis.finding import Finding
from provisioner.cluster.health import State
from provisioner.cluster.installed import Installed
from provisioner.reconcile.results import Healthy, Observed, Unhealthy
from provisioner.reconcile.target import Target


async def observe(spec: Spec, target: Target) -> Observed:
    record = await _own_record(target)
    return Observed(record.versions if record else None, None if spec.hide_notes else record.notes if record else "")


class HealthState:
    def __init__(self, name: str, clues: Clues, installed: Installed, wake: Callable[[], None]) -> None:
        self._name = name
        self._clues = clues
        self._installed = installed
        self._wake = wake
        self._wording = report.Wording()

    def stop(self) -> None:
        self._clues.drop(self._name)

    async def examine(
        self, spec: Spec, status: BundleStatus, target: Target, live: Mapping[str, Object | None]
    ) -> Healthy | Unhealthy | None:
        """None if the bundle is not installed. `live` has, by path, the objects that were read a moment ago."""
        rows = {row.type: row for row in status.conditions}
        record = await _own_record(target) if INSTALLED in rows and rows[INSTALLED].status == "True" else None
        if record is None:
            self.stop()
            return None
        before, examiner = rows.get(HEALTHY), Examiner(target.cluster, target.discovery, target.redactor)
        deep = before is not None and before.reason == "Unhealthy"
        findings = await self._findings(record, target, examiner, live, deep)
        self._clues.follow(self._name, findings, self._wake)
        next_look, revision = report.next_look(findings, examiner.now), record.versions.revision

        lines = report.lines(findings, examiner.now)
        if not lines:
            awaits_tests = planner.has_tests(spec, record) and not planner.passed_tests(status, revision)
            return Healthy(revision, len(findings), awaits_tests, again_in=next_look)
        first, newline, rest = (await self._wording.message(lines, examiner.excerpts)).partition("\n")
        since = epoch(before.last_transition_time) if before and before.status == "False" else examiner.now
        remaining = max(record.deployed_at, since) + spec.timeout - examiner.now
        is_certain, is_overdue = lines[0].state is State.UNHEALTHY, remaining <= 0
        if is_overdue and not is_certain:
            first += f" after {format_duration(spec.timeout)} (spec.timeout)"
        if examiner.refusals:
            first += f"; cannot look deeper: {examiner.refusals[0]}"
        again_in = next_look if is_overdue else min(remaining, next_look or remaining)
        return Unhealthy(first + newline + rest, is_certain, is_overdue, again_in=again_in)

    async def _findings(
        self, record: Record, target: Target, examiner: Examiner, live: Mapping[str, Object | None], deep: bool
    ) -> list[Finding]:
        located = []
        for listed in filter(health.has_health, record.objects):
            if resource := await target.discovery.find(listed.api_version, listed.kind):
                self._installed.watch(resource)
            located.append(await target.discovery.locate(listed, target.namespace))
        live = {**live, **await target.cluster.get_all([path for _, path in located if path and path not in live])}
        return [
            await (examiner.follow(ref, live[path], deep=deep) if path else examiner.examine(ref, target.namespace))
            for ref, path in located
        ]


async def _own_record(target: Target) -> Record | None:
    release = await target.release()
    return await target.deployed_record() if release and release.is_ours else None
