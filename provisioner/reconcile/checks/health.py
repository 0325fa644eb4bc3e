"""Whether the deployed revision's objects are healthy, and if not, why."""

from collections.abc import Callable, Mapping

from provisioner.api import planner, warnings
from provisioner.api.bundle_status import BundleStatus
from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.release import Record
from provisioner.api.spec import Spec, format_duration
from provisioner.api.status import HEALTHY, INSTALLED, WARNING
from provisioner.api.text import epoch
from provisioner.cluster.diagnosis import report
from provisioner.cluster.diagnosis.clues import Clues
from provisioner.cluster.diagnosis.examiner import Examiner
from provisioner.cluster.health import State
from provisioner.cluster.installed import Installed
from provisioner.reconcile.checks.verdicts import Verdicts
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
        self._kept: tuple[int, Record, Verdicts] | None = None  # For one round and one record.
        self._outcome = ""  # What the last pass found of that record: "healthy", "overdue" or neither.

    def stop(self) -> None:
        self._kept = None
        self._clues.drop(self._name)

    async def examine(
        self, spec: Spec, status: BundleStatus, target: Target, live: Mapping[Ref, Object | None], round: int
    ) -> Healthy | Unhealthy | None:
        """None if the bundle is not installed. `live` has the objects that were read a moment ago."""
        rows = {row.type: row for row in status.conditions}
        record = await _own_record(target) if INSTALLED in rows and rows[INSTALLED].status == "True" else None
        if record is None:
            self.stop()
            return None
        before, examiner = rows.get(HEALTHY), Examiner(target.cluster, target.discovery, target.redactor)
        deep, revision = before is not None and before.reason == "Unhealthy", record.versions.revision
        since = epoch(before.last_transition_time) if before and before.status == "False" else examiner.now
        remaining = max(record.deployed_at, since) + spec.timeout - examiner.now
        verdicts, is_overdue = self._verdicts(record, round, target), remaining <= 0

        fresh = await verdicts.update(target, examiner, live, deep=deep)
        # A new revision is accepted, tested or rolled back on this outcome, so then no verdict may be a kept one.
        if revision != status.last_healthy_revision and _outcome(verdicts, is_overdue) not in ("", self._outcome):
            await verdicts.confirm(fresh, target, examiner, deep=deep)
        self._outcome, findings = _outcome(verdicts, is_overdue), verdicts.findings
        self._clues.follow(self._name, findings, self._wake)
        next_look = report.next_look(findings, examiner.now)

        lines = report.lines(findings, examiner.now)
        again_in = next_look if is_overdue else min(remaining, next_look or remaining)
        if not lines and spec.health.warnings == "Fail" and WARNING in rows:
            return Unhealthy(warnings.as_failure(rows[WARNING].message), True, is_overdue, again_in=again_in)
        if not lines:
            awaits_tests = planner.has_tests(spec, record) and not planner.passed_tests(status, revision)
            return Healthy(revision, len(verdicts), awaits_tests, again_in=next_look)
        first, newline, rest = (await self._wording.message(lines, examiner.excerpts)).partition("\n")
        is_certain = lines[0].state is State.UNHEALTHY
        if is_overdue and not is_certain:
            first += f" after {format_duration(spec.timeout)} (spec.timeout)"
        if examiner.refusals:
            first += f"; cannot look deeper: {examiner.refusals[0]}"
        return Unhealthy(first + newline + rest, is_certain, is_overdue, again_in=again_in)

    def _verdicts(self, record: Record, round: int, target: Target) -> Verdicts:
        if not (self._kept and self._kept[0] == round and self._kept[1] is record):
            self._kept = round, record, Verdicts(record.objects, target.namespace, self._installed, self._clues)
            self._outcome = ""
        return self._kept[2]


def _outcome(verdicts: Verdicts, is_overdue: bool) -> str:
    if any(finding.state for finding in verdicts.findings):
        return "overdue" if is_overdue else ""
    return "healthy"


async def _own_record(target: Target) -> Record | None:
    release = await target.release()
    return await target.deployed_record() if release and release.is_ours else None
