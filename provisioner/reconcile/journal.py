"""Collects the results of one pass, and stores what `report` makes of them."""

import asyncio
import time
from collections.abc import Awaitable, Callable

import structlog

from provisioner.api.bundle_status import BundleStatus
from provisioner.api.readiness import conditions_in, is_true
from provisioner.api.redaction import Redactor
from provisioner.api.spec import Bundle
from provisioner.api.status import Condition
from provisioner.cluster import events
from provisioner.cluster.client import Cluster
from provisioner.reconcile import report
from provisioner.reconcile.notices import Notice, action_notice, notices
from provisioner.reconcile.report import Subject
from provisioner.reconcile.results import Performed, Result, Running

log = structlog.get_logger()

Announce = Callable[[Notice], Awaitable[None]]
Store = Callable[[BundleStatus], Awaitable[None]]


class Journal:
    def __init__(
        self,
        cluster: Cluster,
        bundle: Bundle,
        redactor: Redactor,
        unsent: BundleStatus | None,
        store: Store,
    ) -> None:
        """`unsent` is what the last pass found and could not store. `store` writes a status."""
        self._store = store
        self.stored = BundleStatus.of(bundle.body)
        self._cluster = cluster
        self._bundle = bundle
        self._subject = Subject(bundle.name, bundle.generation, redactor)
        self._previous = unsent or self.stored
        self._results: list[Result] = []
        self._running: Running | None = None
        self._status: BundleStatus | None = None
        self._writing = asyncio.Lock()

    @property
    def status(self) -> BundleStatus:
        """As the results so far make it."""
        if self._status is None:
            self._status = report.report(self._previous, self._results, self._subject, time.time(), self.stored)
        return self._status

    @property
    def next_wake(self) -> float | None:
        return report.next_wake(self._results)

    @property
    def has_unstored_facts(self) -> bool:
        """Whether we know something that another pass could not find out again."""
        known, stored = (
            (status.adoption, status.rollback, status.hold, status.removing, status.history)
            for status in (self.status, self.stored)
        )
        return known != stored

    def condition(self, kind: str) -> Condition | None:
        return conditions_in(self.status).get(kind)

    def is_true(self, kind: str) -> bool:
        """For this generation."""
        return is_true(self.status, kind, self._subject.generation)

    def has(self, *kinds: type[Result]) -> bool:
        return any(isinstance(result, kinds) for result in self._results)

    def add(self, *results: Result) -> None:
        self._results += results
        if any(type(result) is not Result for result in results):  # A bare one only asks for another pass.
            self._status = None

    def show(self, running: Running | None) -> None:
        """What to say of an action until it ends. Each call replaces the last."""
        self._running = running

    async def checkpoint(self, *results: Result) -> None:
        """For what must be stored before the next change to the cluster, so that a crash cannot lose it."""
        self.add(*results)
        await self.write()

    async def write(self) -> None:
        async with self._writing:
            results = [*self._results, *filter(None, [self._running])]
            status = report.report(self._previous, results, self._subject, time.time(), self.stored)
            if status == self.stored:
                return
            await self._store(status)
            before, self.stored = self.stored, status
            for notice in notices(before, status):
                await self.announce(notice)

    async def announce(self, notice: Notice) -> None:
        (log.warning if notice.warning else log.info)(notice.message, reason=notice.reason)
        await events.post(self._cluster, self._bundle, notice.reason, notice.message, warning=notice.warning)

    async def announce_action(self, action: Performed) -> None:
        await self.announce(action_notice(action, self.status, self._subject))
