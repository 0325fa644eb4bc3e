"""Running one Helm action for a bundle: its slot, its deadline, and its log in the status as it grows."""

import asyncio
import tempfile
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import structlog

from provisioner.api.errors import ProvisionerError
from provisioner.api.plan import lock_remaining
from provisioner.api.release import Release, Versions
from provisioner.api.spec import format_duration
from provisioner.api.status import HEALTHY, HELM_LOG, INSTALLED, MESSAGE_LIMIT
from provisioner.api.text import keep_head, timestamp
from provisioner.cluster.client import ApiError
from provisioner.controller.run import Run
from provisioner.helm.command import HelmCommand
from provisioner.helm.output import explain, is_waiting

log = structlog.get_logger()

PROGRESS_INTERVAL = 1.0  # A quicker action writes its status only once, at the end.
DEADLINE_GRACE = 5.0  # Helm's own timeout should fire first: it says what it waited for.
LONGEST_LINE = 8192
_IN_PROGRESS = {"Install": "Installing", "Upgrade": "Upgrading", "Uninstall": "Uninstalling"}


def failure_reason(release: Release | None) -> str:
    return "UpgradeFailed" if release and release.is_ours and release.ever_deployed else "InstallFailed"


def report_failure(run: Run, reason: str, cause: str, versions: Versions) -> None:
    run.status.set(INSTALLED, False, reason, cause.rstrip("."), public=f" ({versions})")


def report_lock(run: Run, release: Release, reason: str) -> None:
    latest, timeout = release.latest, run.spec.timeout
    run.come_back_in(lock_remaining(latest, timeout, time.time()) + 0.1)
    message = (
        f"Another Helm process holds the release: revision {latest.number} is {latest.status}. "
        f"Waiting for it until {timestamp(latest.modified + timeout)} (spec.timeout)"
    )
    run.status.set(INSTALLED, None, reason, public=message)


class HelmAction:
    """`name` is Install, Upgrade or Uninstall. `versions` are those that the action works toward."""

    def __init__(self, run: Run, name: str, versions: Versions) -> None:
        self._run = run
        self._name = name
        self._versions = versions
        self._lines: deque[str] = deque()
        self._size = 0
        self._knows_hooks = run.tools.helm.major >= 4
        self._step_aside: Callable[[], None] = lambda: None

    @asynccontextmanager
    async def turn(self, *, retrying: bool) -> AsyncIterator[None]:
        """Wait for a slot. On a retry the last failure stays in view, since it is still the best guess."""
        status = self._run.status
        if not retrying:
            verb = _IN_PROGRESS[self._name]
            status.set(INSTALLED, None, verb, public=f"{verb} {self._versions}")
            status.set(HEALTHY, None, "Progressing", public=f"{verb} {self._versions}")
        done = asyncio.Event()
        progress = asyncio.create_task(self._show_progress(done))
        try:
            async with self._run.tools.slots.take() as self._step_aside:
                yield
        except asyncio.CancelledError:
            progress.cancel()
            raise
        finally:
            done.set()  # Not cancelled: a write that is under way must land before the next one.
            await asyncio.wait([progress])

    async def perform(self, work: Callable[[HelmCommand], Awaitable[None]]) -> str | None:
        """Return the cause if Helm failed. Sets HelmLog either way."""
        run, versions = self._run, self._versions
        with (
            structlog.contextvars.bound_contextvars(
                action=self._name,
                chart=versions.chart,
                chart_version=versions.chart_version,
                helm_version=versions.helm_version,
            ),
            tempfile.TemporaryDirectory(dir=run.tools.scratch) as scratch,
        ):
            log.info(f"{self._name} started", revision=versions.revision)
            cause = None
            try:
                async with asyncio.timeout(run.spec.timeout + DEADLINE_GRACE):
                    await work(HelmCommand(run.tools.helm, Path(scratch), self._on_line))
            except TimeoutError:
                cause = f"Helm did not finish within {format_duration(run.spec.timeout)} (spec.timeout)"
            except ProvisionerError as error:
                cause = explain(run.memory.redactor(str(error)))
            log.info(f"{self._name} {'failed' if cause else 'succeeded'}", revision=versions.revision)
        text, self._lines = "\n".join(self._lines), deque()
        run.status.set(HELM_LOG, cause is None, self._name, text or cause or "Helm logged nothing")
        run.memory.unsent_status = run.status.render(run.stored, time.time())
        return cause

    async def _on_line(self, line: str) -> None:
        if is_waiting(line):
            self._step_aside()
        if not self._knows_hooks:
            await self._learn_hook_secrets()
        line = keep_head(self._run.memory.redactor(line), LONGEST_LINE)
        log.info(line, logger="helm")
        self._lines.append(line)
        self._size += len(line)
        while self._size > 2 * MESSAGE_LIMIT:
            self._size -= len(self._lines.popleft())

    async def _learn_hook_secrets(self) -> None:
        """Helm 3 does not show hooks to a post-renderer, but it stores them before it runs any."""
        with suppress(ProvisionerError):
            if record := await self._run.records.read(self._versions.revision):
                self._run.memory.redactor.learn(record.secrets)
                self._knows_hooks = True

    async def _show_progress(self, done: asyncio.Event) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(done.wait(), PROGRESS_INTERVAL)
                return
            if self._lines:
                self._run.status.set(HELM_LOG, None, self._name, "\n".join(self._lines))
            with suppress(ApiError):
                await self._run.write_status()
