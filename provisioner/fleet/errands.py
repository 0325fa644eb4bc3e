"""Carries one set's decisions to its clusters, each in a task of its own, and remembers what was refused."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import replace

import structlog

from provisioner import tasks
from provisioner.api.backoff import Backoff
from provisioner.api.errors import ProvisionerError
from provisioner.cluster.client import ApiError
from provisioner.cluster.request_share import RequestShare
from provisioner.fleet import metrics
from provisioner.fleet.delivery import Delivery, Overtaken, Refused, was_overtaken
from provisioner.fleet.inventory.member import ANSWER_WITHIN, Member, Replaced
from provisioner.fleet.rollout.standing import Errand, Setting, Step
from provisioner.fleet.rollout.view import Finding, Seen, View
from provisioner.fleet.rollout.wanted import Wanted

log = structlog.get_logger()

IDLE = Errand()


class Errands:
    def __init__(self, share: RequestShare, wake: Callable[[], None]) -> None:
        self._share, self._wake = share, wake
        self._states: dict[str, Errand] = {}  # By the cluster's key, like the next two.
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._backoffs: dict[str, Backoff] = {}
        self._tried: dict[str, Hashable] = {}

    def state(self, key: str, subject: Hashable) -> Errand:
        """A refusal stands only while the same thing is wanted."""
        errand = self._states.get(key, IDLE)
        if errand.refusal and self._tried[key] != subject:
            errand = self._states[key] = Errand(errand.is_running)
        return errand

    def write(self, key: str, subject: Hashable, member: Member, setting: Setting, goal: Sequence[Wanted]) -> None:
        async def work() -> Callable[[View], bool]:
            await member.check_identity()
            delivery = Delivery(member.cluster, setting, member.view)
            for write in await delivery.rehearse(goal):
                await delivery.write(write)
                metrics.WRITES.labels("Update" if write.live else "Create").inc()
                log.info("Wrote a bundle", cluster=member.view.name, bundle=write.wanted.name, rollout=setting.rollout)
            return lambda view: (
                {(one.name, one.digest) for one in goal}
                <= {(seen.name, seen.digest) for seen in setting.bundles_in(view)}
            )

        self._start(key, subject, member, work)

    def remove(
        self,
        key: str,
        subject: Hashable,
        member: Member,
        setting: Setting,
        step: Step,
        seen: Seen,
        is_still_meant: Callable[[], Awaitable[bool]],
        announce: Callable[[], Awaitable[None]],
    ) -> None:
        async def work() -> Callable[[View], bool]:
            await member.check_identity()
            if not await is_still_meant():
                raise Overtaken("the hub's own objects have changed")
            delivery, verb = (
                Delivery(member.cluster, setting, member.view),
                "Disown" if step is Step.DISOWN else "Delete",
            )
            await (delivery.disown(seen) if step is Step.DISOWN else delivery.uninstall(seen))
            metrics.WRITES.labels(verb).inc()
            log.info("Removed a bundle", cluster=member.view.name, bundle=seen.name, action=verb)
            await announce()
            return lambda view: (now := view.bundles.get(seen.name)) is None or now.uid != seen.uid or now.is_deleting

        self._start(key, subject, member, work)

    async def stop(self) -> None:
        await tasks.end(*self._tasks.values())

    def _start(
        self, key: str, subject: Hashable, member: Member, work: Callable[[], Awaitable[Callable[[View], bool]]]
    ) -> None:
        self._tried[key], self._states[key] = subject, replace(self._states.get(key, IDLE), is_running=True)
        self._tasks[key] = asyncio.create_task(self._run(key, member, work))

    async def _run(self, key: str, member: Member, work: Callable[[], Awaitable[Callable[[View], bool]]]) -> None:
        refusal = None
        try:
            async with self._share.place():
                is_shown = await work()
            if await self._is_seen(member, is_shown):
                self._backoffs.pop(key, None)
        except Exception as error:
            refusal = await self._cause(key, member, error)
        finally:
            del self._tasks[key]
            self._states.pop(key)
        if refusal:
            self._states[key] = Errand(False, refusal, time.time() + self._pause(key))
        self._wake()

    async def _is_seen(self, member: Member, is_shown: Callable[[View], bool]) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(ANSWER_WITHIN / 2):
                await member.until(is_shown)
                return True
        member.look_again()
        return False

    async def _cause(self, key: str, member: Member, error: Exception) -> Finding | None:
        """None if the cluster's view is only out of date, or is about to show what is wrong."""
        if isinstance(error, Overtaken) or (isinstance(error, ApiError) and was_overtaken(error)):
            await asyncio.sleep(min(self._pause(key) / 5, 2))
            return None
        if isinstance(error, Replaced) or (isinstance(error, ApiError) and error.code in (0, 401)):
            began = time.time()
            member.look_again()
            with suppress(TimeoutError):
                async with asyncio.timeout(2 * ANSWER_WITHIN):
                    await member.until(lambda view: view.heard >= began)
            if member.view.problem or key not in self._backoffs:  # One lost connection is no failure.
                self._pause(key)
                return None
        words = member.words_for(error)
        log.warning(
            "Cannot write to a cluster",
            cluster=member.view.name,
            error=words,
            exc_info=not isinstance(error, ProvisionerError),
        )
        return replace(error.finding, message=words) if isinstance(error, Refused) else Finding("WriteRefused", words)

    def _pause(self, key: str) -> float:
        return self._backoffs.setdefault(key, Backoff(first=1, longest=30)).failed(time.monotonic())
