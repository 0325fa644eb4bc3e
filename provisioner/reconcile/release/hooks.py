"""Diagnoses what a running Helm waits for: a hook, or with `helm.wait` the release's objects."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress

from provisioner import tasks
from provisioner.api.deletion import Occasion
from provisioner.api.errors import ProvisionerError
from provisioner.api.manifests import Ref
from provisioner.api.release import Hook
from provisioner.api.spec import Spec
from provisioner.cluster import health
from provisioner.cluster.diagnosis import report
from provisioner.cluster.diagnosis.clues import Clues
from provisioner.cluster.diagnosis.examiner import Examiner
from provisioner.cluster.diagnosis.finding import Finding
from provisioner.cluster.health import State
from provisioner.cluster.installed import Installed
from provisioner.helm.content import Content
from provisioner.reconcile.checks.verdicts import Verdicts
from provisioner.reconcile.release.deleter import Deleter
from provisioner.reconcile.results import Verb
from provisioner.reconcile.target import Target

LOOK_EVERY = 1.0  # After news. Without any it doubles, since many hooks may be stuck at once.
LONGEST_PAUSE = 16.0
LOG_LINES = 50
_WAITED_FOR = ("Job", "Pod")


def will_wait(verb: Verb, spec: Spec, hooks: Iterable[Hook]) -> bool:
    """Whether Helm may have to wait for something that runs in the cluster."""
    if verb == "Test":
        events = {"test"}
    else:
        word = "delete" if verb == "Uninstall" else verb.lower()
        events = set() if spec.helm.disable_hooks else {f"pre-{word}", f"post-{word}"}
    has_hook = any(hook.ref.kind in _WAITED_FOR and hook.events & events for hook in hooks)
    return has_hook or (spec.helm.wait and verb != "Test")


class HookWatch:
    def __init__(
        self, target: Target, clues: Clues, installed: Installed, verb: Verb, *, waits_for_objects: bool
    ) -> None:
        self.waiting_for = ""  # The diagnosis as it stands, with log lines after the first.
        self.fault = ""  # The last diagnosis that was a fault. It outlives a hook that the chart deletes.
        self.stuck: Finding | None = None  # A hook that cannot start, so that nothing is lost by giving it up.
        self._target = target
        self._clues = clues
        self._installed = installed
        self._hook_label = "Test " if verb == "Test" else "Hook "
        self._waits_for_objects = waits_for_objects
        self._subjects: list[Ref] = []
        self._verdicts: Verdicts | None = None  # Of the subjects, unless they are hooks.
        self._wording = report.Wording(LOG_LINES)
        self._stirred = asyncio.Event()
        self._is_following = False
        self._pause, self._due = LOOK_EVERY, 0.0

    async def wait_for_news(self) -> bool:
        """Return within a second, with whether it is time to look again."""
        is_stirred = await tasks.wait_for_event(self._stirred, LOOK_EVERY)
        self._stirred.clear()
        if not is_stirred and time.monotonic() < self._due:
            return False
        # What is not followed stirs nothing, such as a hook that Helm has yet to make.
        self._pause = min(2 * self._pause, LONGEST_PAUSE) if self._is_following and not is_stirred else LOOK_EVERY
        self._due = time.monotonic() + self._pause
        return True

    def stir(self) -> None:
        self._stirred.set()

    def close(self) -> None:
        self._clues.drop(self._target.name)

    async def look(self, content: Content | None, phase: str) -> None:
        """Look at the hooks that the record shows in this phase."""
        with suppress(ProvisionerError):  # Helm's own result does not depend on ours.
            if content:
                await self._look(content, phase)

    async def remove_stuck(self) -> None:
        """Left in place, it would start when its fault is fixed, or be in the way of the next attempt."""
        if self.stuck:
            await Deleter(self._target).delete(self.stuck.ref, Occasion.HOOK)

    async def _look(self, content: Content, phase: str) -> None:
        target = self._target
        hooks = [hook.ref for hook in content.hooks if hook.phase == phase and hook.ref.kind in _WAITED_FOR]
        subjects = hooks or [ref for ref in content.objects if self._waits_for_objects and health.has_health(ref)]
        if subjects and subjects != self._subjects:
            self._subjects, self.fault = subjects, ""
            self._verdicts = None if hooks else Verdicts(subjects, target.namespace, self._installed, self._clues)
        examiner = Examiner(target.cluster, target.discovery, target.redactor)
        if subjects and self._verdicts is not None:
            await self._verdicts.update(target, examiner, {}, deep=False)
            findings = self._verdicts.findings
        else:
            findings = [await examiner.examine(ref, target.namespace) for ref in subjects]
        findings = [finding for finding in findings if finding.uid]  # The others are fine, not made yet, or deleted.
        self._clues.follow(target.name, findings, self.stir)
        self._is_following = any(finding.state for finding in findings)
        lines = [line for line in report.lines(findings, examiner.now) if line.names_cause or not hooks]
        label = self._hook_label if hooks else ""
        self.waiting_for = label + await self._wording.message(lines, examiner.excerpts) if lines else ""
        is_certain = bool(lines) and lines[0].state is State.UNHEALTHY
        if is_certain or (lines and lines[0].names_cause and not self.fault):
            self.fault = self.waiting_for
        has_run = any(_has_run(part) for finding in findings for part in finding.walk())
        self.stuck = findings[0] if hooks and is_certain and not has_run else None


def _has_run(finding: Finding) -> bool:
    cause = finding.cause
    return finding.at_work or bool(cause and cause.crashed and not cause.never_started)
