"""Where bundles wait when the line for Helm's slots is long, or too many Helm processes wait for hooks.

A bundle in the line is in the middle of a pass, and holds about 60 kB. Here it is only a name, and its pass begins anew
when it is called.
"""

import asyncio
import contextvars
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice

_CALL_EVERY = 0.1


class WaitingRoom:
    def __init__(self, longest_line: int) -> None:
        self.longest_line = longest_line
        self.in_line = 0
        self._waiting: dict[str, Callable[[], None]] = {}  # The first to come is the first to be called.
        self._timer: asyncio.TimerHandle | None = None

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def is_crowded(self) -> bool:
        return bool(self._waiting) or self.is_full

    @property
    def is_full(self) -> bool:
        return self.in_line >= self.longest_line

    @contextmanager
    def standing_in_line(self) -> Iterator[None]:
        self.in_line += 1
        try:
            yield
        finally:
            self.in_line -= 1

    def wait(self, name: str, call: Callable[[], None]) -> None:
        """A bundle that comes again keeps its place."""
        self._waiting[name] = call
        self._schedule()

    def _schedule(self) -> None:
        # By a timer, because a bundle that was called may turn out to need no slot, and so never free one.
        if self._waiting and not self._timer:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(_CALL_EVERY, self._call_next, context=contextvars.Context())

    def _call_next(self) -> None:
        self._timer = None
        for name in list(islice(self._waiting, max(0, self.longest_line - self.in_line))):
            self._waiting.pop(name)()
        self._schedule()
