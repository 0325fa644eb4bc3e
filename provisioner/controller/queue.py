"""The one queue of names. A name is never worked on twice at once, and repeated triggers fold into one."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable


class Queue:
    def __init__(self, work: Callable[[str], Awaitable[float | None]]) -> None:
        """`work` must not raise. It returns the seconds after which it wants to run again, if it does."""
        self._work = work
        self._running: dict[str, asyncio.Task[None]] = {}
        self._again: set[str] = set()
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._closed = False

    def add(self, name: str) -> None:
        if self._closed:
            return
        if timer := self._timers.pop(name, None):
            timer.cancel()
        if name in self._running:
            self._again.add(name)
        else:  # A fresh context, so that one bundle's log keys never reach another's lines.
            self._running[name] = asyncio.create_task(self._run(name), context=contextvars.Context())

    async def close(self) -> None:
        self._closed = True
        tasks = list(self._running.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _run(self, name: str) -> None:
        try:
            delay = await self._work(name)
        finally:
            del self._running[name]
        if name in self._again:
            self._again.remove(name)
            self.add(name)
        elif delay is not None:
            self._timers[name] = asyncio.get_running_loop().call_later(delay, self.add, name)
