"""Runs the passes of one set, one at a time. What happens during a pass is folded into the next."""

import asyncio
import contextvars
import time
from collections.abc import Callable
from contextlib import suppress

import structlog

from provisioner import tasks
from provisioner.api.backoff import Backoff
from provisioner.api.errors import ProvisionerError
from provisioner.api.names import FINALIZER
from provisioner.api.set_names import SETS
from provisioner.api.set_spec import BundleSet
from provisioner.cluster.client import ApiError
from provisioner.fleet.set_pass import SetPass, Shared

log = structlog.get_logger()

# A pass goes through all members, so the pause after it grows with them, as far as a fault still shows within a second.
_SHORTEST_PAUSE, _PAUSE_FOR_A_MEMBER, _LONGEST_PAUSE = 0.02, 0.0005, 0.5
_PATIENCE = 3.0  # An error that may pass is reported once it has lasted this long.
_LONGEST_SLEEP = 600.0


class SetLoop:
    def __init__(self, name: str, shared: Shared, ended: Callable[["SetLoop"], None]) -> None:
        self.name = name
        self.current: SetPass | None = None
        self._shared, self._ended = shared, ended
        self._due = asyncio.Event()
        self._backoff = Backoff(first=0.25, longest=15)
        self._failing_since: float | None = None
        self._task = asyncio.create_task(self._run(), context=contextvars.Context())

    def wake(self) -> None:
        self._due.set()

    async def stop(self) -> None:
        await tasks.end(self._task)
        await self._forget(is_gone=False)

    async def _run(self) -> None:
        structlog.contextvars.bind_contextvars(bundleset=self.name)
        while self.current or self.name in self._shared.sets.claims:
            self._due.clear()
            delay = await self._attempt()
            pause = min(max(_PAUSE_FOR_A_MEMBER * len(self._shared.members), _SHORTEST_PAUSE), _LONGEST_PAUSE)
            await asyncio.sleep(pause)
            if self.current or self.name in self._shared.sets.claims:
                await tasks.wait_for_event(self._due, min(delay - pause, _LONGEST_SLEEP))
        self._ended(self)

    async def _attempt(self) -> float:
        bundle_set = None
        try:
            if not (bundle_set := await self._read()):
                return 10.0  # The watch is about to agree, or else the 404 was false.
            self.current = self.current or SetPass(self._shared, bundle_set, self.wake)
            delay = await self.current.run(bundle_set)
        except Exception as error:
            return await self._retry(bundle_set, error)
        self._backoff.reset()
        self._failing_since = None
        return delay

    async def _read(self) -> BundleSet | None:
        body = await self._shared.cluster.get(f"{SETS}/{self.name}")
        bundle_set = BundleSet(body) if body else None
        if bundle_set and bundle_set.deleting and FINALIZER not in bundle_set.finalizers:
            bundle_set = None
        if self.current and (not bundle_set or bundle_set.uid != self.current.uid):
            await self._forget(is_gone=True)
        return bundle_set

    async def _retry(self, bundle_set: BundleSet | None, error: Exception) -> float:
        delay, is_expected = self._backoff.failed(time.monotonic()), isinstance(error, ProvisionerError)
        log.warning("Reconcile failed", error=str(error), retry_in=delay, exc_info=not is_expected)
        self._failing_since = self._failing_since or time.monotonic()
        may_pass = (
            isinstance(error, ApiError) and error.transient and time.monotonic() < self._failing_since + _PATIENCE
        )
        if bundle_set and self.current and not may_pass:
            with suppress(ApiError):  # The first error says more.
                await self.current.fail(bundle_set, str(error) if is_expected else f"Internal error: {error!r}")
        return delay

    async def _forget(self, *, is_gone: bool) -> None:
        current, self.current = self.current, None
        if current:
            await current.stop(is_gone=is_gone)
