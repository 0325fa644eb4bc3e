"""The one queue of names. A name is never worked on twice at once, and repeated triggers fold into one."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable

from provisioner import tasks
from provisioner.controller.pace import Pace

BACKGROUND_WORKERS = 4


class Queue:
    """It starts paused, and then only collects names."""

    def __init__(self, work: Callable[[str], Awaitable[float | None]]) -> None:
        """`work` must not raise. It returns the seconds after which it wants to run again, if it does."""
        self.paused = True
        self._work = work
        self._pace = Pace()
        self._running: dict[str, asyncio.Task[None]] = {}
        self._again: set[str] = set()
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._later: dict[str, None] = {}  # In order.
        self._in_background: set[str] = set()

    def __len__(self) -> int:
        return len({*self._running, *self._again, *self._later})

    def add(self, name: str) -> None:
        self._later.pop(name, None)
        if timer := self._timers.pop(name, None):
            timer.cancel()
        if self.paused or name in self._running:
            self._again.add(name)
        else:  # A fresh context, so that one bundle's log keys never reach another's lines.
            self._running[name] = asyncio.create_task(self._run(name), context=contextvars.Context())

    def add_later(self, name: str) -> None:
        """For a bundle that probably needs nothing. A thousand of them must not delay one that does."""
        self._later[name] = None
        self._start_background()

    def resume(self) -> None:
        self.paused = False
        while self._again:
            self.add(self._again.pop())
        self._start_background()

    async def pause(self, grace: float = 0) -> None:
        """Start nothing more, and cancel what is still running after `grace` seconds."""
        self.paused = True
        running = list(self._running.values())
        try:
            if running and grace:
                await asyncio.wait(running, timeout=grace)
        finally:
            await tasks.end(*running, patience=tasks.PATIENCE + 1)  # They wait for their own tasks in turn.
            self._running.clear()  # A task that is cancelled before it starts never cleans up.
            self._in_background.clear()

    def _start_background(self) -> None:
        while self._later and not self.paused and len(self._in_background) < BACKGROUND_WORKERS:
            self._in_background.add(name := next(iter(self._later)))
            asyncio.get_running_loop().call_later(1, self._leave_background, name)  # It may turn out to need Helm.
            self.add(name)

    def _leave_background(self, name: str) -> None:
        self._in_background.discard(name)
        self._start_background()

    async def _work_in_turn(self, name: str) -> float | None:
        if wait := self._pace.delay(name, asyncio.get_running_loop().time()):
            await asyncio.sleep(wait)
            if self.paused:
                self._again.add(name)
                return None
            self._again.discard(name)  # This pass sees whatever happened during the wait.
        return await self._work(name)

    async def _run(self, name: str) -> None:
        try:
            delay = await self._work_in_turn(name)
        finally:
            if self._running.get(name) is asyncio.current_task():  # Not so if `pause` has left it behind.
                del self._running[name]
            self._leave_background(name)
        if name in self._again:
            self._again.remove(name)
            self.add(name)
        elif delay is not None:
            self._timers[name] = asyncio.get_running_loop().call_later(delay, self.add, name)
