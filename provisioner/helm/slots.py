"""Limits how many Helm processes work at once, without counting those that only wait."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

MOST_WAITING = 64  # Without having said so. Those that wait for a hook have a limit of their own.
MOST_ANNOUNCED = 10  # At once, and then one a second.
PRESUMED_WAITING_AFTER = 10.0  # For a wait that Helm does not announce, and that the gateway does not see.
ANNOUNCED_AT_THE_LATEST = 30.0
_STANDSTILL_AFTER = 2.0
_ANNOUNCED_IN_A_STANDSTILL = 50  # In a second.


class Slot:
    """Calling it says that Helm has begun to wait for a hook or for objects, and hands the slot to another bundle."""

    def __init__(self, release: Callable[[], None], stalled: set["Slot"]) -> None:
        self._release = release
        self._stalled = stalled
        self._is_held = True

    def __call__(self) -> None:
        self._stalled.discard(self)
        self._hand_over()

    def stall(self) -> None:
        """Helm seems to get nowhere. The whole API server may be slow, so only so many make way for more."""
        if self._is_held and len(self._stalled) < MOST_WAITING:
            self._stalled.add(self)
            self._hand_over()

    def _hand_over(self) -> None:
        if self._is_held:
            self._is_held = False
            self._release()


class Slots:
    def __init__(self, concurrency: int) -> None:
        self.concurrency = concurrency
        self._working = asyncio.Semaphore(concurrency)
        self._stalled: set[Slot] = set()
        self._announcements = float(MOST_ANNOUNCED)
        self._counted_at = self._moved_at = time.monotonic()

    def may_announce_waiting(self, waited: float = 0) -> bool:
        """In a long line that moves, saying "Queued" for each bundle would add a tenth to the time that it takes."""
        now = time.monotonic()
        rate = _ANNOUNCED_IN_A_STANDSTILL if now > self._moved_at + _STANDSTILL_AFTER else 1
        self._announcements = min(max(MOST_ANNOUNCED, rate), self._announcements + (now - self._counted_at) * rate)
        self._counted_at = now
        allowed = self._announcements >= 1
        self._announcements -= allowed
        return allowed or waited >= ANNOUNCED_AT_THE_LATEST

    @asynccontextmanager
    async def take(self) -> AsyncIterator[Slot]:
        await self._working.acquire()
        self._moved_at = time.monotonic()
        slot = Slot(self._working.release, self._stalled)
        timer = asyncio.get_running_loop().call_later(PRESUMED_WAITING_AFTER, slot.stall)
        try:
            yield slot
        finally:
            timer.cancel()
            slot()
