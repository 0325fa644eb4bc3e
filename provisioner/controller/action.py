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
from provisioner.api.text import first_line, keep_head, timestamp
from provisioner.cluster.client import ApiError
from provisioner.controller import metrics
from provisioner.controller.hooks import HookWatch
from provisioner.controller.run import Run
from provisioner.helm.command import HelmCommand
from provisioner.helm.output import explain, is_waiting

log = structlog.get_logger()

PROGRESS_INTERVAL = 1.0  # A quicker action writes its status only once, at the end.
DEADLINE_GRACE = 5.0  # Helm's own timeout should fire first: it says what it waited for.
FIRST_LOOK = 0.2  # Many waits end at once, such as that for a hook which is a ConfigMap.
LONGEST_LINE = 8192
_IN_PROGRESS = {"Install": "Installing", "Upgrade": "Upgrading", "Rollback": "Upgrading", "Uninstall": "Uninstalling"}


def failure_reason(release: Release | None) -> str:
    return "UpgradeFailed" if release and release.is_ours and release.ever_deployed else "InstallFailed"


def report_failure(run: Run, reason: str, cause: str, versions: Versions) -> None:
    run.status.set(INSTALLED, False, reason, cause.rstrip("."), public=f" ({versions})")


def report_lock(run: Run, release: Release, reason: str) -> None:
    latest, timeout = release.latest, run.spec.timeout
    run.come_back_in(lock_remaining(latest, run.patience) + 0.1)
    message = (
        f"Another Helm process holds the release: revision {latest.number} is {latest.status}. "
        f"Waiting for it until {timestamp(latest.modified + timeout)} (spec.timeout)"
    )
    run.status.set(INSTALLED, None, reason, public=message)


class HelmAction:
    """`name` is Install, Upgrade, Rollback, Uninstall or Test. `versions` are those that the action works toward."""

    def __init__(self, run: Run, name: str, versions: Versions) -> None:
        self._run = run
        self._name = name
        self._versions = versions
        self._lines: deque[str] = deque()
        self._size = 0
        self._knows_hooks = run.tools.helm.major >= 4
        self._step_aside: Callable[[], None] = lambda: None
        self._hooks = HookWatch(run, name, versions.revision)
        self._waiting = asyncio.Event()
        self._has_turn = asyncio.Event()
        self._retrying = False

    @asynccontextmanager
    async def turn(self, *, retrying: bool) -> AsyncIterator[None]:
        """Wait for a slot. On a retry the last failure stays in view, since it is still the best guess."""
        self._retrying = retrying
        self._show_state()
        done = asyncio.Event()
        progress = asyncio.create_task(self._show_progress(done))
        try:
            async with self._run.tools.slots.take() as self._step_aside:
                self._has_turn.set()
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
            began = time.monotonic()
            cause = await self._supervise(
                work(HelmCommand(run.tools.helm, Path(scratch), self._on_line, run.bundle.user))
            )
            metrics.ACTION_SECONDS.labels(self._name).observe(time.monotonic() - began)
            metrics.ACTIONS.labels(self._name, "Failed" if cause else "Succeeded").inc()
            log.info(f"{self._name} {'failed' if cause else 'succeeded'}", revision=versions.revision)
        if cause and self._hooks.fault:
            self._lines.append(fault := run.memory.redactor(self._hooks.fault))
            log.warning(fault)
            cause = f"{first_line(fault)}. Helm said: {cause}"
        text, self._lines = "\n".join(self._lines), deque()
        run.status.set(HELM_LOG, cause is None, self._name, text or cause or "Helm logged nothing")
        run.memory.unsent_status = run.status.render(run.stored, time.time())
        return cause

    async def _supervise(self, work: Awaitable[None]) -> str | None:
        run = self._run
        helm, watch = asyncio.ensure_future(work), asyncio.create_task(self._watch_hooks())
        try:
            done, _ = await asyncio.wait(
                [helm, watch], timeout=run.spec.timeout + DEADLINE_GRACE, return_when=asyncio.FIRST_COMPLETED
            )
        finally:
            for task in (helm, watch):
                task.cancel()
            await asyncio.wait([helm, watch])
            run.tools.clues.drop(run.name)
        if helm in done:
            try:
                helm.result()
            except ProvisionerError as error:
                if self._waiting.is_set():
                    await self._hooks.look("Failed")
                return explain(run.memory.redactor(str(error)))
            return None
        if watch in done:
            watch.result()
            await self._hooks.remove_stuck()
            return "Stopped for a newer spec or a deletion, since the hook could not start"
        return f"Helm did not finish within {format_duration(run.spec.timeout)} (spec.timeout)"

    async def _watch_hooks(self) -> None:
        """Returns only if the action should be given up."""
        await self._waiting.wait()
        await asyncio.sleep(FIRST_LOOK)
        while True:
            await self._hooks.look()
            self._show_state()
            if self._run.superseded and self._hooks.stuck:
                return
            await self._hooks.wait_for_news()

    def _show_state(self) -> None:
        status, diagnosis = self._run.status, self._hooks.waiting_for
        if self._retrying:
            return
        if self._name == "Test":
            status.set(HEALTHY, False, "Progressing", diagnosis or "Running the chart's tests")
            return
        verb = _IN_PROGRESS[self._name]
        doing = f"{'Rolling back to' if self._name == 'Rollback' else verb} {self._versions}"
        first = first_line(diagnosis)
        status.set(INSTALLED, None, verb, first, public=f" ({doing})" if first else doing)
        status.set(HEALTHY, None, "Progressing", diagnosis, public="" if diagnosis else doing)

    async def _on_line(self, line: str) -> None:
        if is_waiting(line):
            self._step_aside()
            self._waiting.set()
            self._hooks.stir()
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
            if self._has_turn.is_set() or self._run.tools.slots.may_announce_waiting():
                with suppress(ApiError):
                    await self._run.write_status()
            if not self._has_turn.is_set():  # While it waits for a slot there is no news.
                await self._has_turn.wait()
