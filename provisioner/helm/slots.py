"""Limits how many Helm processes work at once, without counting those that only wait."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

MOST_WAITING = 64  # Each is a process of about 60 MB.
MOST_ANNOUNCED = 10  # At once, and then one a second.
PRESUMED_WAITING_AFTER = 10.0  # For a wait that Helm does not announce, such as a slow admission webhook.


class Slots:
    def __init__(self, concurrency: int) -> None:
        self._working = asyncio.Semaphore(concurrency)
        self._waiting = 0
        self._announcements, self._counted_at = float(MOST_ANNOUNCED), time.monotonic()

    def may_announce_waiting(self) -> bool:
        """In a long queue, saying "Installing" for each bundle would add a tenth to the time that it takes."""
        now = time.monotonic()
        self._announcements, self._counted_at = min(MOST_ANNOUNCED, self._announcements + now - self._counted_at), now
        allowed = self._announcements >= 1
        self._announcements -= allowed
        return allowed

    @asynccontextmanager
    async def take(self) -> AsyncIterator[Callable[[], None]]:
        """Yields a function to call when Helm starts to wait, which hands the slot to another bundle."""
        working = True

        def step_aside() -> None:
            nonlocal working
            if working and self._waiting < MOST_WAITING:
                working = False
                self._waiting += 1
                self._working.release()

        await self._working.acquire()
        timer = asyncio.get_running_loop().call_later(PRESUMED_WAITING_AFTER, step_aside)
        try:
            yield step_aside
        finally:
            timer.cancel()
            if working:
                self._working.release()
            else:
                self._waiting -= 1
