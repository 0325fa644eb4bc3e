"""Keeps the receivers of one object up to date, in tasks of its own, so that no pass waits for a receiver."""

import asyncio
import contextvars
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from typing import Any

import structlog

from provisioner.api.bundle_status import Told
from provisioner.api.errors import ProvisionerError
from provisioner.notify import decide, metrics
from provisioner.notify.decide import Situation
from provisioner.notify.protocol import Question
from provisioner.notify.receivers import Listing, Receiver, Receivers
from provisioner.notify.sender import Sender

log = structlog.get_logger()

_OUTAGE_PAUSE = 5.0


@dataclass(frozen=True)
class Owner:
    """What depends on the object's kind."""

    log_keys: dict[str, str]
    store: Callable[[], Awaitable[None]]  # Writes `Subject.told` into the status.
    warn: Callable[[str], Awaitable[None]]  # Posts an Event.


@dataclass(frozen=True)
class Audience:
    secrets: tuple[str, ...] = ()
    shared: tuple[str, ...] = ()  # Of all objects. A fault there is an Event only of those that have a failure to tell.


@dataclass
class _Delivery:
    told: Told
    failed_tries: int = 0
    not_before: float = 0
    reached: tuple[str, ...] = ()


class Subject:
    def __init__(self, owner: Owner, told: Iterable[Told], receivers: Receivers, sender: Sender) -> None:
        self.audience = Audience()
        self.tasks: set[asyncio.Task[None]] = set()
        self.owner, self._directory, self._sender = owner, receivers, sender
        self._told = {entry.receiver: entry for entry in told}
        self._situation: Situation | None = None
        self._receivers: dict[str, Receiver] = {}
        self._deliveries: dict[str, _Delivery] = {}
        self._problems: set[str] = set()
        self._announced: set[str] = set()
        self._sending: set[str] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._is_stale = self._is_reading = self._is_stopped = False
        self._may_retry = True
        self._postponed: set[Callable[[], None]] = set()

    @property
    def told(self) -> tuple[Told, ...]:
        return tuple(self._told.values())

    @property
    def problems(self) -> int:
        """The Secrets and lines that cannot be used, and the receivers whose last try failed."""
        return len(self._problems) + sum(delivery.failed_tries > 0 for delivery in self._deliveries.values())

    @property
    def is_idle(self) -> bool:
        return not (self.tasks or self._timer or self._postponed)

    def update(self, audience: Audience, situation: Situation | None) -> None:
        has_work = any((audience.secrets, audience.shared, self._told, self._receivers, self._problems))
        if (audience, situation) != (self.audience, self._situation):
            self.audience, self._situation = audience, situation
            if has_work or self._is_reading:
                self._refresh()

    def secret_changed(self, name: str) -> None:
        if name in (*self.audience.secrets, *self.audience.shared):
            for delivery in self._deliveries.values():  # Someone is mending it, so even a hopeless one gets a try.
                delivery.not_before = 0
            self._refresh()

    def stop_retrying(self) -> None:
        self._may_retry = False
        self._plan()

    def stop(self) -> None:
        """Begin nothing more. What is under way is in `tasks`."""
        self._is_stopped = True
        self._plan()

    def _refresh(self) -> None:
        self._is_stale = True
        if not (self._is_reading or self._is_stopped):
            self._is_reading = True
            self._start(self._read())

    async def _read(self) -> None:
        try:
            while self._is_stale:
                self._is_stale, audience = False, self.audience
                names = (*audience.secrets, *audience.shared)
                self._adopt(audience, {name: await self._listing(name) for name in names})
        finally:
            self._is_reading = False

    async def _listing(self, secret: str) -> Listing:
        try:
            return await self._directory.named_by(secret)
        except ProvisionerError as error:
            self._after_outage(self._refresh)
            return Listing(problems=(f'Cannot notify: the Secret "{secret}" cannot be read: {error}',))

    def _adopt(self, audience: Audience, listings: dict[str, Listing]) -> None:
        self._receivers = {}
        for listing in listings.values():
            for receiver in listing.receivers:
                self._receivers.setdefault(receiver.key, receiver)
        self._deliveries = {key: self._deliveries[key] for key in self._deliveries.keys() & self._receivers.keys()}
        self._problems = {problem for listing in listings.values() for problem in listing.problems}
        is_failing = self._situation is not None and self._situation.state.is_failure
        concerning = listings if is_failing else audience.secrets
        news = dict.fromkeys(problem for name in concerning for problem in listings[name].problems)
        self._announced &= self._problems
        if fresh := [problem for problem in news if problem not in self._announced]:
            self._announced.update(fresh)
            self._start(self._announce(fresh))
        # A Secret that is missing or empty may only be in the middle of being replaced.
        if all(listing.receivers for listing in listings.values()) and self._told.keys() - self._receivers.keys():
            self._told = {key: told for key, told in self._told.items() if key in self._receivers}
            self._store_soon()
        self._plan()

    async def _announce(self, problems: list[str]) -> None:
        for problem in problems:
            metrics.FAILED.inc()
            await self._warn(problem)

    def _plan(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer, soonest = None, inf
        if self._is_stopped or not self._situation:
            return
        for key, receiver in self._receivers.items():
            if key in self._sending or not (due := decide.due(key, self._told.get(key), self._situation, time.time())):
                continue
            delivery = self._deliveries.get(key)
            if delivery is None or delivery.told != due.told:
                delivery = _Delivery(due.told)
            if delivery.failed_tries and not self._may_retry:
                continue
            if (wait := max(due.wait, delivery.not_before - time.monotonic())) > 0:
                soonest = min(soonest, wait)
            else:
                self._sending.add(key)
                self._told[key], self._deliveries[key] = delivery.told, delivery
                self._start(self._try(receiver, delivery, self._situation))
        if soonest < inf:
            self._timer = asyncio.get_running_loop().call_later(soonest, self._plan)

    async def _try(self, receiver: Receiver, delivery: _Delivery, situation: Situation) -> None:
        await self._store()  # First, so that after a crash a failure that may have arrived still gets its recovery.
        lines = decide.lines_for(situation, delivery.told)
        message = Question(receiver.url, situation.title, lines, situation.state.is_failure, delivery.reached)
        answer = await self._sender.send(message)
        if answer.problem:
            delivery.failed_tries += 1
            delivery.reached = answer.reached or delivery.reached
            delay = None if answer.is_final else decide.retry_in(delivery.failed_tries)
            delivery.not_before = time.monotonic() + (delay or inf)
            await self._failed(f"Cannot notify {receiver.place}: {answer.problem}", delivery.failed_tries, delay)
        else:
            metrics.SENT.inc()
            log.info("Notified", receiver=receiver.place, state=delivery.told.state)
            self._deliveries.pop(receiver.key, None)
            self._told[receiver.key] = delivery.told.model_copy(update={"delivered": True})
            await self._store()
        self._sending.remove(receiver.key)
        self._plan()

    async def _failed(self, problem: str, tries: int, delay: float | None) -> None:
        metrics.FAILED.inc()
        log.warning(problem, retry_in=delay)
        if delay is None:
            await self._warn(f"{problem}. It is not tried again until the Secret changes")
        elif tries == 1:
            await self._warn(f"{problem}. It is tried again")

    async def _store(self) -> None:
        try:
            await self.owner.store()
        except ProvisionerError as error:
            log.warning("Cannot store what was notified", error=str(error))
            self._after_outage(self._store_soon)

    def _store_soon(self) -> None:
        self._start(self._store())

    async def _warn(self, problem: str) -> None:
        with suppress(ProvisionerError):  # The log and the metrics have it too.
            await self.owner.warn(problem)

    def _after_outage(self, again: Callable[[], None]) -> None:
        def run() -> None:
            self._postponed.remove(again)
            if not self._is_stopped:
                again()

        if again not in self._postponed:
            self._postponed.add(again)
            asyncio.get_running_loop().call_later(_OUTAGE_PAUSE, run)

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        context = contextvars.Context()  # Not that of the pass which happened to lead here.
        context.run(structlog.contextvars.bind_contextvars, **self.owner.log_keys)
        self.tasks.add(task := asyncio.create_task(work, context=context))
        task.add_done_callback(self.tasks.discard)
