"""Performs every Helm action, under the same backoff, slots and checks."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import NoReturn

import structlog

from provisioner.api.release import Release
from provisioner.api.spec import Bundle
from provisioner.cluster.diagnosis.clues import Clues
from provisioner.cluster.installed import Installed
from provisioner.helm.command import HelmCommand
from provisioner.helm.gateway.lookups import learn_lookups
from provisioner.helm.pool import HelmPool
from provisioner.reconcile import metrics
from provisioner.reconcile.journal import Journal
from provisioner.reconcile.providers import Providers
from provisioner.reconcile.release import queueing
from provisioner.reconcile.release.job import Job
from provisioner.reconcile.release.outages import Outages
from provisioner.reconcile.release.queueing import NoRoomToWait, Postponed, Ticket
from provisioner.reconcile.release.setbacks import Setbacks
from provisioner.reconcile.release.supervise import Supervisor
from provisioner.reconcile.results import Performed, Result, Running
from provisioner.reconcile.target import Target

log = structlog.get_logger()

_GIVE_WAY = Result(again_in=1.0)  # What we gave way to has queued a pass of its own. This is in case it has not.


class Executor:
    """For one bundle."""

    def __init__(
        self,
        pool: HelmPool,
        clues: Clues,
        installed: Installed,
        wake: Callable[[], None],
        is_superseded: Callable[[Bundle], bool],
        is_stopping: Callable[[], bool],
        providers: Providers,
    ) -> None:
        self.helm = pool.helm
        self.is_superseded = is_superseded  # By a newer spec, a deletion or a move to another shard.
        self.is_acting = False  # Helm's own changes need wake nothing, since all is read afresh afterwards.
        self._pool = pool
        self._clues = clues
        self._installed = installed
        self._is_stopping = is_stopping
        self._ticket = Ticket(pool, wake, is_superseded)
        self._waiting_attempt: object = None  # Helm has shown that it would wait in this one.
        self.outages = Outages(providers)
        self._setbacks = Setbacks(installed, self.outages)

    def forget_failure(self) -> None:
        self._setbacks.forget()

    def take_recovery(self) -> bool:
        """Whether the last upgrade failed for want of another bundle, which has just become ready."""
        return self.outages.take_recovery()

    def reconsider(self) -> None:
        """The bundle has changed, so an action that is still queued may have to leave the queue."""
        self._ticket.reconsider()

    async def perform(
        self, job: Job, release: Release | None, bundle: Bundle, target: Target, journal: Journal
    ) -> Performed | None:
        """`release` is what the job was planned on. None means that Helm did not start, and the journal has why."""
        attempt = (bundle.generation, job.attempt)
        failure = await self._setbacks.standing(job, release, bundle, target)
        if failure:
            journal.add(failure)
            if failure.again_in:
                return None
        is_retry = failure is not None
        if obstacle := await self._obstacle(job, bundle):
            journal.add(obstacle)
            return None
        was_called = self._ticket.take_call()
        if job.permission and (held := await job.permission(partial(self._lend_helm, bundle, target, was_called))):
            journal.add(held)
            return None
        pool, queued = self._pool, Running(job.verb, job.versions, is_retry, is_queued=True)
        job = replace(job, will_wait=job.will_wait or attempt == self._waiting_attempt)
        if job.will_wait and pool.hook_room.is_crowded and not was_called:
            await self._wait_for_room(queued, bundle, journal)
        if pool.waiting_room.is_crowded and not (was_called or journal.has_unstored_facts):
            self._ticket.wait_in(pool.waiting_room, bundle.name)
            if self._ticket.may_announce():
                await journal.checkpoint(replace(queued, waiting_for=queueing.for_a_slot(pool)))
            raise Postponed
        if job.prepare:
            await job.prepare()
        try:
            return await self._run(job, release, bundle, target, journal, is_retry=is_retry)
        except NoRoomToWait:
            log.info(f"{job.verb} queued, with nothing changed", reason=queueing.for_room_to_wait(pool))
            self._waiting_attempt = attempt
            await self._wait_for_room(queued, bundle, journal)

    @asynccontextmanager
    async def _lend_helm(self, bundle: Bundle, target: Target, was_called: bool) -> AsyncIterator[HelmCommand | None]:
        """In a slot, since rendering costs as much as an action."""
        if self._pool.waiting_room.is_crowded and not was_called:
            self._ticket.wait_in(self._pool.waiting_room, bundle.name)
            raise Postponed
        lookups = partial(learn_lookups, target.redactor)
        async with self._ticket.slot(bundle) as slot, self._pool.command(target.cluster, lookups, None) as helm:
            yield None if slot is None or self._must_give_way(bundle) else helm

    async def _wait_for_room(self, queued: Running, bundle: Bundle, journal: Journal) -> NoReturn:
        self._ticket.wait_in(self._pool.hook_room, bundle.name)
        await journal.checkpoint(replace(queued, waiting_for=queueing.for_room_to_wait(self._pool)))
        raise Postponed

    async def _run(
        self, job: Job, release: Release | None, bundle: Bundle, target: Target, journal: Journal, *, is_retry: bool
    ) -> Performed | None:
        supervisor = Supervisor(
            job, bundle.spec, target, journal, self._pool, self._clues, self._installed, is_retry=is_retry
        )
        async with supervisor.showing_progress(), self._ticket.slot(bundle) as slot:
            # The wait for a slot can be long, so everything is checked again.
            obstacle = await self._obstacle(job, bundle)
            if not obstacle and await target.release(fresh=True) != release:
                obstacle = Result(again_in=0)
            if obstacle or slot is None or self._must_give_way(bundle):
                journal.add(obstacle or _GIVE_WAY)
                return None
            self.is_acting = True
            try:
                performed = await supervisor.run(slot, lambda: self.is_superseded(bundle))
            finally:
                self.is_acting = False
        self._setbacks.begin_anew(job, bundle)
        try:
            after = await target.release(fresh=True)
            await supervisor.hand_over_record(after)
            performed = _confirmed(performed, job, after)
            if performed.cause:
                evidence = await supervisor.evidence()
                performed = await self._setbacks.examine(performed, evidence, job, bundle, target, journal)
            await self._setbacks.store(performed, after, target)
        finally:  # Even if the API server has just gone, the history and the log must not be lost.
            self._record(performed, job, bundle, journal)
        if performed.cause or job.verb != "Uninstall":  # That has succeeded only once the objects are gone.
            await journal.announce_action(performed)
        return performed

    def _must_give_way(self, bundle: Bundle) -> bool:
        return self.is_superseded(bundle) or self._is_stopping()

    async def _obstacle(self, job: Job, bundle: Bundle) -> Result | None:
        if self._must_give_way(bundle):
            return _GIVE_WAY
        return await job.obstacle() if job.obstacle else None

    def _record(self, performed: Performed, job: Job, bundle: Bundle, journal: Journal) -> None:
        metrics.ACTION_SECONDS.labels(job.verb).observe(performed.seconds)
        metrics.ACTIONS.labels(job.verb, "Succeeded" if performed.cause is None else "Failed").inc()
        journal.add(performed)
        if failure := self._setbacks.note(performed, job, bundle):
            journal.add(failure)


def _confirmed(performed: Performed, job: Job, after: Release | None) -> Performed:
    """Helm's exit code is believed only if its records agree."""
    if job.verb == "Uninstall" and after and after.is_ours:
        return replace(performed, cause=performed.cause or "Helm succeeded, but its records are still there")
    if job.revision is None:
        return performed
    is_own = after is not None and not after.other_bundle  # Another may have been quicker to take the name.
    latest = after.latest if after and is_own and after.latest.number == job.revision.number else None
    if not (latest and latest.made_by_us):
        performed = replace(performed, versions=replace(performed.versions, revision=0))
    elif latest.status == "deployed":
        return performed
    unconfirmed = "Helm succeeded, but its record does not show this revision as deployed"
    return replace(performed, cause=performed.cause or unconfirmed)
