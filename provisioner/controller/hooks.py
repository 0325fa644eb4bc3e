"""Diagnoses what a running Helm waits for: a hook, or with `helm.wait` the release's objects."""

import asyncio
from contextlib import suppress

from provisioner.api.errors import ProvisionerError
from provisioner.api.manifests import Ref
from provisioner.cluster import health
from provisioner.cluster.diagnosis import report
from provisioner.cluster.diagnosis.examiner import Examiner
from provisioner.cluster.diagnosis.finding import Finding
from provisioner.cluster.health import State
from provisioner.controller.run import Run

LOOK_EVERY = 1.0
LOG_LINES = 50
_WAITED_FOR = ("Job", "Pod")


class HookWatch:
    def __init__(self, run: Run, action: str, revision: int) -> None:
        self.waiting_for = ""  # The diagnosis as it stands, with log lines after the first.
        self.fault = ""  # The last one that was a fault. It outlives a hook that the chart deletes.
        self.stuck: Finding | None = None  # A hook that cannot start, so that nothing is lost by giving it up.
        self._run = run
        self._action = action
        self._revision = revision
        self._subjects: list[Ref] = []
        self._wording = report.Wording(LOG_LINES)
        self._stirred = asyncio.Event()

    async def wait_for_news(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stirred.wait(), LOOK_EVERY)
        self._stirred.clear()

    def stir(self) -> None:
        self._stirred.set()

    async def look(self, phase: str = "Running") -> None:
        with suppress(ProvisionerError):  # Helm's own result does not depend on ours.
            await self._look(phase)

    async def remove_stuck(self) -> None:
        """Left in place, it would start when its fault is fixed, or be in the way of the next attempt."""
        if self.stuck and (
            resource := await self._run.tools.discovery.find(self.stuck.ref.api_version, self.stuck.ref.kind)
        ):
            await self._run.cluster.delete(resource.path(self.stuck.ref.namespace, self.stuck.ref.name), self.stuck.uid)

    async def _look(self, phase: str) -> None:
        run = self._run
        record = await run.records.read(self._revision)
        if record is None:
            return
        hooks = [each.ref for each in record.hooks if each.phase == phase and each.ref.kind in _WAITED_FOR]
        waits = run.spec.helm.wait and self._action in ("Install", "Upgrade", "Rollback")
        subjects = hooks or [each for each in record.objects if waits and health.has_health(each)]
        if subjects and subjects != self._subjects:
            self._subjects, self.fault = subjects, ""
        examiner = Examiner(run.cluster, run.tools.discovery, run.memory.redactor)
        findings = [await examiner.examine(each, run.spec.install_namespace) for each in subjects]
        findings = [each for each in findings if each.uid]  # The others are fine, not made yet, or already deleted.
        run.tools.clues.follow(run.name, findings, self.stir)
        lines = [each for each in report.lines(findings, examiner.now) if each.names_cause or not hooks]
        label = ("Test " if self._action == "Test" else "Hook ") if hooks else ""
        self.waiting_for = label + await self._wording.message(lines, examiner.excerpts) if lines else ""
        certain = bool(lines) and lines[0].state is State.UNHEALTHY
        if certain or (lines and lines[0].names_cause and not self.fault):
            self.fault = self.waiting_for
        has_run = any(each.at_work or (each.cause and each.cause.crashed) for one in findings for each in one.walk())
        self.stuck = findings[0] if hooks and certain and not has_run else None
