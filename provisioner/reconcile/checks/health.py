"""Whether the deployed revision's objects are healthy, and if not, why. After a failed action: whether they serve."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from provisioner.api import planner, warnings
from provisioner.api.bundle_status import BundleStatus
from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.release import Record
from provisioner.api.spec import Spec, format_duration
from provisioner.api.status import HEALTHY, INSTALLED, ROLLED_BACK, WARNING
from provisioner.api.text import epoch, plural
from provisioner.cluster.cel import Cel
from provisioner.cluster.client import ApiError
from provisioner.cluster.diagnosis import report
from provisioner.cluster.diagnosis.clues import Clues
from provisioner.cluster.diagnosis.examiner import Examiner
from provisioner.cluster.diagnosis.finding import Finding
from provisioner.cluster.diagnosis.memory import Memory, only_awaits_proof
from provisioner.cluster.health import State, is_custom
from provisioner.cluster.health_checks import HealthChecks
from provisioner.cluster.installed import Installed
from provisioner.reconcile.checks.verdicts import Verdicts
from provisioner.reconcile.results import Healthy, Observed, Serving, Unhealthy
from provisioner.reconcile.target import Target

RETRY_SECONDS = 15.0


async def observe(spec: Spec, target: Target) -> Observed:
    record = await target.our_deployed_record()
    return Observed(record.versions if record else None, None if spec.hide_notes else record.notes if record else "")


class HealthState:
    def __init__(self, name: str, clues: Clues, installed: Installed, cel: Cel, wake: Callable[[], None]) -> None:
        self._name = name
        self._clues = clues
        self._installed = installed
        self._cel = cel
        self._wake = wake
        self._wording = report.Wording()
        self._memory: Memory | None = None
        self._kept: tuple[int, tuple[Ref, ...], Record, Verdicts] | None = None  # For one round and one record.
        self._outcome = ""  # What the last pass found of that record: "healthy", "overdue" or neither.
        self._well_until = 0.0  # Of the objects, while only a mistake in a check kept the bundle from being healthy.
        self._attempt: tuple[str, tuple[Ref, ...]] = ("", ())  # A failed revision's resourceVersion, and its objects.

    def stop(self) -> None:
        self._kept = None
        self._clues.drop(self._name)

    async def examine(
        self, spec: Spec, status: BundleStatus, target: Target, live: Mapping[Ref, Object | None], round: int
    ) -> Healthy | Unhealthy | Serving | None:
        """None if nothing is deployed, or Helm is at work. `live` has the objects that were read a moment ago."""
        installed = next((row.status for row in status.conditions if row.type == INSTALLED), "Unknown")
        memory = self._memory = self._memory or Memory(status.failures)
        is_held = any((row.type, row.reason) == (INSTALLED, ROLLED_BACK) for row in status.conditions)
        if installed == "False" and not is_held:
            return await self._serving(spec, target, live, round, memory)
        if installed != "Unknown" and (record := await target.our_deployed_record()):
            return await self._judged(spec, status, record, target, live, round, memory)
        self.stop()
        return None

    async def _judged(
        self,
        spec: Spec,
        status: BundleStatus,
        record: Record,
        target: Target,
        live: Mapping[Ref, Object | None],
        round: int,
        memory: Memory,
    ) -> Healthy | Unhealthy:
        rows = {row.type: row for row in status.conditions}
        before, examiner = rows.get(HEALTHY), _examiner(target, memory)
        deep, revision = before is not None and before.reason == "Unhealthy", record.versions.revision
        since = epoch(before.last_transition_time) if before and before.status == "False" else examiner.now
        self._well_until = min(self._well_until, examiner.now)
        remaining = max(record.deployed_at, since, self._well_until) + spec.timeout - examiner.now
        verdicts, is_overdue = self._verdicts(spec, record, (), round, target, memory), remaining <= 0

        fresh = await verdicts.update(target, examiner, live, deep=deep)
        # A new revision is accepted, tested or rolled back on this outcome, so then no verdict may be a kept one.
        if revision != status.last_healthy_revision and _outcome(verdicts, is_overdue) not in ("", self._outcome):
            await verdicts.confirm(fresh, target, examiner, deep=deep)
        self._outcome, findings = _outcome(verdicts, is_overdue), verdicts.findings
        self._clues.follow(self._name, findings, self._wake, verdicts.unlabelled.values())
        next_look = report.next_look(findings, examiner.now)

        lines, mistakes = report.lines(findings, examiner.now), await verdicts.checks.mistakes()
        again_in = next_look if is_overdue else min(remaining, next_look or remaining)
        if not lines and spec.health.warnings == "Fail" and WARNING in rows:
            return Unhealthy(warnings.as_failure(rows[WARNING].message), True, is_overdue, again_in=again_in)
        if not lines and mistakes:  # The revision is not at fault, so it is never overdue.
            self._well_until = math.inf
            return Unhealthy("\n".join(mistakes), True, False, again_in=next_look)
        if not lines:
            awaits_tests = planner.has_tests(spec, record) and not (
                status.hold or planner.passed_tests(status, revision)
            )
            return Healthy(revision, len(verdicts), awaits_tests, verdicts.notes, again_in=next_look)
        is_certain = lines[0].state is State.UNHEALTHY
        lateness = f" after {format_duration(spec.timeout)} (spec.timeout)" if is_overdue and not is_certain else ""
        diagnosis = await self._diagnosis(lines, lateness, examiner, memory)
        parts = [diagnosis, *mistakes] if is_certain or is_overdue else [*mistakes, diagnosis]
        # A proof may take longer than the timeout, and a rollback would not shorten it.
        is_overdue = is_overdue and not only_awaits_proof(findings, since=record.deployed_at)
        is_certain, kinds = is_certain or bool(mistakes), _custom_kinds(findings)
        return Unhealthy("\n".join(parts), is_certain, is_overdue, memory.failures, kinds, again_in=again_in)

    async def _serving(
        self, spec: Spec, target: Target, live: Mapping[Ref, Object | None], round: int, memory: Memory
    ) -> Serving | None:
        """It must not fail the pass, whose own failure says more."""
        examiner = _examiner(target, memory)
        try:
            attempted = await self._attempted(target)
            if not (record := await target.our_deployed_record()):
                self.stop()
                return None
            verdicts, self._outcome = self._verdicts(spec, record, attempted, round, target, memory), ""
            await verdicts.update(target, examiner, live, deep=False)
        except ApiError as error:
            if error.code in (0, 429):
                raise
            summary = f"What is running could not be checked: {error}"
            return Serving(False, summary, memory.failures, again_in=RETRY_SECONDS if error.transient else None)
        self._clues.follow(self._name, verdicts.findings, self._wake, verdicts.unlabelled.values())
        # An upgrade that failed half-way may not have made its new objects yet, or may have deleted the old ones.
        optional = _names(set(attempted) ^ set(record.objects) if attempted else (), target.namespace)
        findings = [found for found in verdicts.findings if not (_is_absent(found) and str(found.ref) in optional)]
        count = len(verdicts) - len(verdicts.findings) + len(findings)
        again_in = report.next_look(findings, examiner.now)
        if not (lines := report.lines(findings, examiner.now)):
            summary = f"What is running still serves: {plural(count, 'workload')} healthy" if count else ""
            return Serving(True, summary, again_in=again_in)
        lack = "healthy" if lines[0].state is State.UNHEALTHY else "ready"
        summary = f"What is running is not {lack}: {await self._diagnosis(lines, '', examiner, memory)}"
        return Serving(False, summary, memory.failures, again_in=again_in)

    async def _attempted(self, target: Target) -> tuple[Ref, ...]:
        """The objects of a failed revision after the deployed one. Reading it also tells the redactor its secrets."""
        release = await target.release()
        if not (release and release.is_ours and release.deployed and release.deployed != release.latest):
            return ()
        if self._attempt[0] != release.latest.resource_version:
            record = await target.record(release.latest)
            self._attempt = release.latest.resource_version, record.objects if record else ()
        return self._attempt[1]

    async def _diagnosis(self, lines: Sequence[report.Line], remark: str, examiner: Examiner, memory: Memory) -> str:
        first, newline, rest = (await self._wording.message(lines, examiner.excerpts)).partition("\n")
        memory.reword(self._wording.faults)
        refusal = f"; cannot look deeper: {examiner.refusals[0]}" if examiner.refusals else ""
        return first + remark + refusal + newline + rest

    def _verdicts(
        self, spec: Spec, record: Record, attempted: tuple[Ref, ...], round: int, target: Target, memory: Memory
    ) -> Verdicts:
        if not (self._kept and self._kept[:2] == (round, attempted) and self._kept[2] is record):
            objects = tuple(dict.fromkeys(record.objects + attempted))
            checks = HealthChecks(spec.health.checks, objects, self._cel)
            verdicts = Verdicts(objects, target.namespace, self._installed, self._clues, checks)
            self._kept = round, attempted, record, verdicts
            self._outcome, memory.revision = "", record.versions.revision
            memory.keep_only(_names(objects, target.namespace))
        return self._kept[3]


def _examiner(target: Target, memory: Memory) -> Examiner:
    return Examiner(target.cluster, target.discovery, target.redactor, memory=memory, own=target.own)


def _names(objects: Iterable[Ref], namespace: str) -> set[str]:
    """As a diagnosis would name them, whether or not their kinds have a namespace."""
    return {str(replace(ref, namespace=place)) for ref in objects for place in (ref.namespace or namespace, "")}


def _custom_kinds(findings: Iterable[Finding]) -> frozenset[str]:
    troubled = [finding.ref for finding in findings if finding.state]
    return frozenset(ref.kind for ref in troubled) if all(map(is_custom, troubled)) else frozenset()


def _is_absent(finding: Finding) -> bool:
    return finding.state is State.UNHEALTHY and not (finding.uid or finding.cause)


def _outcome(verdicts: Verdicts, is_overdue: bool) -> str:
    if any(finding.state for finding in verdicts.findings):
        return "overdue" if is_overdue else ""
    return "healthy"
