"""Work that different sources have in common, such as one repository's index or one chart."""

import asyncio
from collections import Counter
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, TypeVar

from provisioner.sources.retries import Retries

T = TypeVar("T")

_MOST_REMEMBERED = 4096


class Shared:
    def __init__(self) -> None:
        # Child processes take turns, in two lanes, so that a small job never waits for a large one.
        self.small_jobs = asyncio.Semaphore(2)
        self.large_jobs = asyncio.Semaphore(2)
        self.retries = Retries()
        self._running: dict[Hashable, asyncio.Task[Any]] = {}
        self._waiting: Counter[asyncio.Task[Any]] = Counter()
        self._remembered: dict[Hashable, Any] = {}  # Least recently used first.

    async def once(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Join the work that runs under `key`, or start it. It is cancelled when nobody waits for it."""
        if key not in self._running or self._running[key].done():
            self._running[key] = asyncio.create_task(work())
        task: asyncio.Task[T] = self._running[key]
        self._waiting[task] += 1
        try:
            await asyncio.wait([task])
            return task.result()
        finally:
            self._waiting[task] -= 1
            if not self._waiting[task]:
                del self._waiting[task]
                if self._running.get(key) is task:
                    del self._running[key]
                task.cancel()

    def recall(self, key: Hashable) -> Any:
        if key in self._remembered:
            self.remember(key, self._remembered[key])
        return self._remembered.get(key)

    def remember(self, key: Hashable, value: object) -> None:
        self._remembered.pop(key, None)
        self._remembered[key] = value
        if len(self._remembered) > _MOST_REMEMBERED:
            del self._remembered[next(iter(self._remembered))]
