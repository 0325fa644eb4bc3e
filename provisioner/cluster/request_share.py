"""Limits the requests that are under way, so that a slow API group delays only the bundles that use it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

PARALLEL_REQUESTS = 32
PARALLEL_FOR_A_BUNDLE = 8
SLOW_AFTER = 0.5
_LONGEST_LAG = 0.05  # With a timer later than this, it is we who are slow, and more requests would make that worse.


class RequestShare:
    """A request needs a place in its bundle's share, and a common one. Once it is slow, it gives the common one up."""

    def __init__(self, common: asyncio.Semaphore | None = None) -> None:
        self._common = common or asyncio.Semaphore(PARALLEL_REQUESTS)
        self._own = asyncio.Semaphore(PARALLEL_FOR_A_BUNDLE) if common else None
        self._slow_requests = 0

    def for_a_bundle(self) -> "RequestShare":
        return RequestShare(self._common)

    @asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        async with self._own or nullcontext():
            # A bundle that is known to be slow would only stand in the way.
            is_counted = not (self._own and self._slow_requests)
            is_slow, loop = False, asyncio.get_running_loop()
            timer: asyncio.TimerHandle

            def turn_slow() -> None:
                nonlocal is_slow, timer
                if loop.time() > timer.when() + _LONGEST_LAG:
                    timer = loop.call_later(SLOW_AFTER, turn_slow)
                    return
                is_slow = True
                self._slow_requests += 1
                if is_counted:
                    self._common.release()

            if is_counted:
                await self._common.acquire()
            timer = loop.call_later(SLOW_AFTER, turn_slow)
            try:
                yield
            finally:
                timer.cancel()
                if is_slow:
                    self._slow_requests -= 1
                elif is_counted:
                    self._common.release()
