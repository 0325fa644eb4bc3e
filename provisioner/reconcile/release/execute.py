"""Performs every Helm action, under the same backoff, slots and checks."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace

from provisioner.api.backoff import Backoff
from provisioner.api.release import Release
from provisioner.api.spec import Bundle
from provisioner.cluster.diagnosis.clues import Clues
from provisioner.helm.pool import HelmPool
from provisioner.reconcile import metrics
from provisioner.reconcile.journal import Journal
from provisioner.reconcile.release.job import Job
from provisioner.reconcile.release.supervise import Supervisor
from provisioner.reconcile.results import Failed, Performed, Result, Running
from provisioner.reconcile.target import Target

_GIVE_WAY = Result(again_in=1.0)  # What we gave way to has queued a pass of its own. This is in case it has not.


class Postponed(Exception):
    """The pass ends here. The bundle is woken when the line for a slot is shorter."""


class Executor:
    """For one bundle."""

    def __init__(
        self,
        pool: HelmPool,
        clues: Clues,
        wake: Callable[[], None],
        is_superseded: Callable[[Bundle], bool],
        is_stopping: Callable[[], bool],
    ) -> None:
        self.helm = pool.helm
        self.is_superseded = is_superseded  # By a newer spec, a deletion or a move to another shard.
        self.is_acting = False  # Helm's own changes need wake nothing, since all is read afresh afterwards.
        self._pool = pool
        self._clues = clues
        self._wake = wake
        self._is_stopping = is_stopping
        self._was_called = False  # From the waiting room.
        self._backoff = Backoff()
        self._failure: Failed | None = None
        self._queued: tuple[Bundle, asyncio.Timeout] | None = None

    def forget_failure(self) -> None:
        self._backoff.reset()

    def reconsider(self) -> None:
        """The bundle has changed, so an action that is still queued may have to leave the queue."""
        if self._queued and self.is_superseded(self._queued[0]) and not self._queued[1].expired():
            self._queued[1].reschedule(0)

    async def perform(
        self, job: Job, release: Release | None, bundle: Bundle, target: Target, journal: Journal
    ) -> Performed | None:
        """`release` is what the job was planned on. None means that Helm did not start, and the journal has why."""
        attempt = (bundle.generation, job.attempt)
        is_retry = self._backoff.has_failed(attempt)
        if is_retry and self._failure:
            remaining = self._backoff.remaining(time.monotonic(), attempt)
            journal.add(replace(self._failure, again_in=remaining or None))
            if remaining:
                return None
        if obstacle := await self._obstacle(job, bundle):
            journal.add(obstacle)
            return None
        was_called, self._was_called = self._was_called, False
        if self._pool.waiting_room.is_crowded and not (was_called or journal.has_unstored_facts):
            self._pool.waiting_room.wait(bundle.name, self._call)
            if self._pool.slots.may_announce_waiting():
                await journal.checkpoint(Running(job.verb, job.versions, is_retry))
            raise Postponed
        if job.prepare:
            await job.prepare()

        supervisor = Supervisor(job, bundle.spec, target, journal, self._pool, self._clues, is_retry=is_retry)
        async with supervisor.showing_progress(), self._slot(bundle) as step_aside:
            # The wait for a slot can be long, so everything is checked again.
            obstacle = await self._obstacle(job, bundle)
            if not obstacle and await target.release(fresh=True) != release:
                obstacle = Result(again_in=0)
            if obstacle or step_aside is None or self._must_give_way(bundle):
                journal.add(obstacle or _GIVE_WAY)
                return None
            self.is_acting = True
            try:
                performed = await supervisor.run(step_aside, lambda: self.is_superseded(bundle))
            finally:
                self.is_acting = False
        try:
            after = await target.release(fresh=True)
            await supervisor.hand_over_record(after)
            performed = _confirmed(performed, job, after)
        finally:  # Even if the API server has just gone, the history and the log must not be lost.
            self._record(performed, job, attempt, journal)
        await journal.announce_action(performed)
        return performed

    def _call(self) -> None:
        self._was_called = True
        self._wake()

    def _must_give_way(self, bundle: Bundle) -> bool:
        return self.is_superseded(bundle) or self._is_stopping()

    async def _obstacle(self, job: Job, bundle: Bundle) -> Result | None:
        if self._must_give_way(bundle):
            return _GIVE_WAY
        return await job.obstacle() if job.obstacle else None

    @asynccontextmanager
    async def _slot(self, bundle: Bundle) -> AsyncIterator[Callable[[], None] | None]:
        """Yields None if the bundle was superseded while it waited."""
        async with AsyncExitStack() as slot:
            step_aside = None
            try:
                async with asyncio.timeout(None) as wait:
                    self._queued = bundle, wait
                    self.reconsider()
                    with self._pool.waiting_room.standing_in_line():
                        step_aside = await slot.enter_async_context(self._pool.slots.take())
            except TimeoutError:
                pass
            finally:
                self._queued = None
            yield step_aside

    def _record(self, performed: Performed, job: Job, attempt: object, journal: Journal) -> None:
        metrics.ACTION_SECONDS.labels(job.verb).observe(performed.seconds)
        metrics.ACTIONS.labels(job.verb, "Succeeded" if performed.cause is None else "Failed").inc()
        journal.add(performed)
        if performed.cause is None:
            self._backoff.reset()
        else:
            self._failure = Failed(job.verb, performed.cause + job.advice, performed.versions)
            journal.add(replace(self._failure, again_in=self._backoff.failed(time.monotonic(), attempt)))


def _confirmed(performed: Performed, job: Job, after: Release | None) -> Performed:
    """Helm's exit code is believed only if its records agree."""
    if job.verb == "Uninstall" and after and after.is_ours:
        return replace(performed, cause=performed.cause or "Helm succeeded, but its records are still there")
    if job.revision is None:
        return performed
    latest = after.latest if after and after.latest.number == job.revision.number else None
    if not (latest and latest.made_by_us):
        performed = replace(performed, versions=replace(performed.versions, revision=0))
    elif latest.status == "deployed":
        return performed
    unconfirmed = "Helm succeeded, but its record does not show this revision as deployed"
    return replace(performed, cause=performed.cause or unconfirmed)
