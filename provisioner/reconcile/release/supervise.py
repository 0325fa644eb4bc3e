"""Watches over one run of Helm: its deadline, its hooks, and its log in the status as it grows."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial

import structlog

from provisioner import tasks, threads
from provisioner.api.errors import ProvisionerError
from provisioner.api.release import Release
from provisioner.api.spec import Spec, format_duration
from provisioner.api.status import MESSAGE_LIMIT
from provisioner.api.text import first_line, keep_head
from provisioner.cluster.client import REQUEST_TIMEOUT, ApiError
from provisioner.cluster.diagnosis.clues import Clues
from provisioner.cluster.installed import Installed
from provisioner.helm.content import Content, weight
from provisioner.helm.gateway.ledger import Ledger
from provisioner.helm.gateway.messages import Answer, Forward, Request
from provisioner.helm.gateway.traffic import Additions, Reads, Traffic
from provisioner.helm.output import explain, is_waiting
from provisioner.helm.pool import HelmPool
from provisioner.helm.slots import Slot
from provisioner.reconcile.journal import Journal
from provisioner.reconcile.release import queueing
from provisioner.reconcile.release.deleter import Deleter
from provisioner.reconcile.release.hooks import HookWatch, will_wait
from provisioner.reconcile.release.job import Job
from provisioner.reconcile.release.postmortem import Evidence
from provisioner.reconcile.release.recreate import Recreator
from provisioner.reconcile.release.terminating import StillTerminating, describe
from provisioner.reconcile.results import Performed, Running
from provisioner.reconcile.target import Target

log = structlog.get_logger()

PROGRESS_INTERVAL = 1.0  # A quicker action writes its status only once, at the end.
DEADLINE_GRACE = 5.0  # Helm's own timeout should fire first, because it says what it waited for.
FIRST_LOOK = 0.2  # Many waits end at once, such as that for a hook which is a ConfigMap.
LONGEST_LINE = 8192
STALLED_AFTER = 1.0  # While the API server takes this long over a request, Helm only waits.


class Supervisor:
    def __init__(
        self,
        job: Job,
        spec: Spec,
        target: Target,
        journal: Journal,
        pool: HelmPool,
        clues: Clues,
        installed: Installed,
        *,
        is_retry: bool,
    ) -> None:
        self._job = job
        self._spec = spec
        self._target = target
        self._journal = journal
        self._pool = pool
        self._is_retry = is_retry
        revision = job.revision and replace(job.revision, admit=self._admit)
        self._traffic = Traffic(target.name, target.namespace, target.redactor, revision, target.release_name)
        self._ledger, self._deleter = Ledger(), job.deleter or Deleter(target)
        self._recreator = Recreator(
            spec, target, self._deleter, self._traffic.content, journal.announce, job.may_recreate
        )
        waits_for_objects = spec.helm.wait and job.revision is not None
        self._hooks = HookWatch(target, clues, installed, job.verb, waits_for_objects=waits_for_objects)
        self._reads: Reads = {}
        self._lines: deque[str] = deque()
        self._size = 0
        self._held = ""  # The finalizers that an uninstall waits for.
        self._news = asyncio.Event()  # Helm has started, or the action is over.
        self._has_started = self._is_over = False
        self._helm_waits = asyncio.Event()
        self._room_to_wait = ExitStack()
        self._is_superseded: Callable[[], bool] = lambda: False

    @asynccontextmanager
    async def showing_progress(self) -> AsyncIterator[None]:
        progress = asyncio.create_task(self._show_progress())
        try:
            yield
            self._is_over = True
            self._news.set()
            await asyncio.wait([progress], timeout=REQUEST_TIMEOUT)  # A write that is under way must land first.
        finally:
            await tasks.end(progress)
            self._journal.show(None)

    async def run(self, slot: Slot, is_superseded: Callable[[], bool]) -> Performed:
        """Raises NoRoomToWait, before Helm has changed anything, if it must be queued again."""
        verb, versions, began = self._job.verb, self._job.versions, time.monotonic()
        if self._job.will_wait:
            self._take_room_to_wait()
        self._has_started, self._is_superseded = True, is_superseded
        self._news.set()

        async def on_line(line: str) -> None:
            if is_waiting(line):
                slot()
                self._helm_waits.set()
                self._hooks.stir()
            self._keep(keep_head(self._target.redactor(line), LONGEST_LINE))

        async def intercept(request: Request, forward: Forward) -> Answer:
            timer = asyncio.get_running_loop().call_later(STALLED_AFTER, slot.stall)
            try:
                guarded = partial(self._traffic, forward=partial(self._job.guard, forward=forward))
                return await self._ledger(request, partial(self._recreator, forward=guarded))
            finally:
                timer.cancel()

        with (
            self._room_to_wait,
            structlog.contextvars.bound_contextvars(
                action=verb,
                chart=versions.chart,
                chart_version=versions.chart_version,
                helm_version=versions.helm_version,
            ),
        ):
            log.info(f"{verb} started", revision=versions.revision)
            self._traffic.bind_context()
            async with self._pool.command(self._target.cluster, intercept, on_line) as helm:
                cause = await self._until_done(self._job.run(helm))
            log.info(f"{verb} {'failed' if cause else 'succeeded'}", revision=versions.revision)
        if cause and self._hooks.fault:
            self._lines.append(fault := self._target.redactor(self._hooks.fault))
            log.warning(fault)
            cause = f"{first_line(fault)}. Helm said: {cause}"
        text, seconds = "\n".join(self._lines), time.monotonic() - began
        return Performed(verb, versions, cause, text, time.time(), seconds, self._traffic.applied)

    async def evidence(self) -> Evidence | StillTerminating | None:
        """What the gateway has seen of a failure. None if no revision was admitted."""
        if isinstance(self._traffic.refusal, StillTerminating):
            return self._traffic.refusal
        if not (self._ledger.is_open and (content := await self._traffic.content())):
            return None
        return Evidence(content, self._ledger, self._deleter.verdicts, self._reads, self._recreator.final_words)

    async def hand_over_record(self, release: Release | None) -> None:
        """The gateway has seen the latest record, so it need not be read and parsed again."""
        is_current = release and release.latest.resource_version == self._traffic.resource_version
        if release and is_current and (content := await self._traffic.content()):
            record = await threads.compute(weight(content.packed), partial(content.record, release.latest))
            await self._target.remember(release.latest, record)

    async def _admit(self, content: Content, reads: Reads) -> Additions:
        assert self._job.revision
        if not self._job.will_wait and will_wait(self._job.verb, self._spec, content.hooks):
            self._take_room_to_wait()
        additions = await self._job.revision.admit(content, reads)
        self._ledger.is_open, self._reads = True, reads
        return additions

    def _take_room_to_wait(self) -> None:
        if self._pool.hook_room.is_full:
            raise queueing.NoRoomToWait
        self._room_to_wait.enter_context(self._pool.hook_room.standing_in_line())

    async def _until_done(self, work: Awaitable[None]) -> str | None:
        """Return the cause of a failure. However this ends, Helm has ended too."""
        helm, watch = asyncio.ensure_future(work), asyncio.create_task(self._watch_hooks())
        try:
            try:
                done, _ = await asyncio.wait(
                    [helm, watch], timeout=self._spec.timeout + DEADLINE_GRACE, return_when=asyncio.FIRST_COMPLETED
                )
            finally:
                await tasks.end(helm, watch, *self._traffic.stop())
            if helm in done:
                return await self._cause(helm.exception())
            if watch in done:
                watch.result()
                if not self._hooks.stuck:
                    return "Stopped for a newer spec, since a finalizer holds the deletion"
                await self._hooks.remove_stuck()
                return "Stopped for a newer spec or a deletion, since the hook could not start"
            return f"Helm did not finish within {format_duration(self._spec.timeout)} (spec.timeout)"
        finally:
            self._hooks.close()

    async def _cause(self, error: BaseException | None) -> str | None:
        if error is None:
            return None
        error = self._traffic.refusal or self._job.guard.refusal or error  # Helm only repeats our refusal.
        if not isinstance(error, ProvisionerError):
            raise error
        if self._helm_waits.is_set():
            await self._hooks.look(await self._traffic.content(), "Failed")
        return explain(self._target.redactor(str(error)))

    async def _watch_hooks(self) -> None:
        """This returns only if the action should be given up."""
        await self._helm_waits.wait()
        await asyncio.sleep(FIRST_LOOK)
        while True:
            await self._hooks.look(await self._traffic.content(), "Running")
            if self._job.verb == "Uninstall":
                with suppress(ApiError):
                    held = await self._deleter.still_held()
                    self._held = f"Waiting until this is gone: {await describe(held, self._target)}" if held else ""
            if self._should_give_way():
                return
            # Only a fresh look may give a hook up.
            while not (await self._hooks.wait_for_news() or self._should_give_way()):
                pass

    def _should_give_way(self) -> bool:
        return bool(self._hooks.stuck or self._held) and self._is_superseded()

    def _keep(self, line: str) -> None:
        log.info(line, logger="helm")
        self._lines.append(line)
        self._size += len(line)
        while self._size > 2 * MESSAGE_LIMIT:
            self._size -= len(self._lines.popleft())

    async def _show_progress(self) -> None:
        began, shown = time.monotonic(), None
        due = began + PROGRESS_INTERVAL
        while not self._is_over:
            if await tasks.wait_for_event(self._news, due - time.monotonic()):
                self._news.clear()
                continue
            state, waited = self._state(), time.monotonic() - began
            if state != shown and (self._has_started or self._pool.slots.may_announce_waiting(waited)):
                self._journal.show(state)
                with suppress(ApiError):
                    await self._journal.write()
                    shown = state
            due = time.monotonic() + PROGRESS_INTERVAL

    def _state(self) -> Running:
        job, text, is_queued = self._job, "\n".join(self._lines), not self._has_started
        waiting_for = queueing.for_a_slot(self._pool) if is_queued else self._hooks.waiting_for or self._held
        return Running(job.verb, job.versions, self._is_retry, waiting_for, text, is_queued, self._is_superseded())
