"""Follows one bundle's source over time: when to look again, and what was last seen."""

import asyncio
import time
from collections.abc import Callable

from provisioner.api.backoff import Backoff
from provisioner.api.errors import ProvisionerError, SourceError
from provisioner.api.resolved_source import revision_of
from provisioner.api.spec import Source
from provisioner.sources.context import Snapshot
from provisioner.sources.fetcher import Fetcher, Look
from provisioner.sources.layout import ONE_FOLDER, Layout
from provisioner.sources.look_back import LookBack, Passed
from provisioner.sources.retries import Postponed

SHARED_FOR = 30.0  # Another bundle's look is good enough if it is this recent.
PATIENCE = 1.0  # A slower fetch goes on in the background, so that it delays neither health nor a newer spec.


class Follower:
    def __init__(self, fetcher: Fetcher, wake: Callable[[], None], patience: float | None = PATIENCE) -> None:
        self.snapshot: Snapshot | None = None  # The last good one. It outlives an outage of the source.
        self.error: SourceError | None = None
        self.settled = False  # Whether the two above reflect the current spec.
        self._fetcher = fetcher
        self._wake = wake
        self._patience = patience
        self._source: Source | None = None
        self._layout = ONE_FOLDER
        self._generation = 0
        self._look: Look | None = None
        self._pending = False
        self._newer_than = float("-inf")
        self._due = 0.0
        self._backoff = Backoff()
        self._look_back = LookBack(fetcher, wake)

    def invalidate(self) -> None:
        """Look again at once, and wait for the result before any action."""
        self._due, self._pending, self.settled = 0.0, False, False
        self._backoff.reset()

    def refresh(self) -> None:
        """The same, but no look that another bundle began before now will do."""
        self.invalidate()
        self._newer_than = time.monotonic()

    def passed(self, digits: str) -> Passed | None:
        """A commit that the branch has moved past. New `digits` are looked for in the background, which then wakes."""
        source, snapshot = self._source, self.snapshot
        if not (source and source.git and source.git.ref.branch and snapshot and self.settled and not self.error):
            return None
        tip = revision_of({"type": "git", "git": snapshot.pinned})
        if digits and not tip.startswith(digits):
            self._look_back.ask(source, self._layout, tip, digits)
        return self._look_back.answer(source, self._layout, tip)

    def reads(self, reference: tuple[str, str]) -> bool:
        return self._source is not None and reference in self._source.references

    async def poll(self, source: Source, generation: int, interval: float, layout: Layout = ONE_FOLDER) -> float:
        """Bring the attributes up to date, and return the seconds until the next look."""
        if (source, layout) != (self._source, self._layout):
            self.snapshot, self.error, self._newer_than = None, None, float("-inf")
        if (source, layout, generation) != (self._source, self._layout, self._generation):
            self._source, self._layout, self._generation = source, layout, generation
            self.invalidate()
        now = time.monotonic()
        if not self._pending and now >= self._due:
            newer_than = max(self._newer_than, now - min(interval, SHARED_FOR))
            self._look, self._pending = self._fetcher.look(source, newer_than, self.snapshot, layout), True
            self._newer_than = self._look.started
            done, _ = await asyncio.wait([self._look.task], timeout=self._patience)
            if not done:
                wake = self._wake  # The callback must not keep the look alive.
                self._look.task.add_done_callback(lambda _: wake())
        if self._pending and self._look and self._look.task.done():
            self._take(self._look.task.result(), interval)
        return interval if self._pending else max(0.0, self._due - time.monotonic())

    def _take(self, result: Snapshot | ProvisionerError, interval: float) -> None:
        self._pending = False
        now = time.monotonic()
        if isinstance(result, Snapshot):
            self.snapshot, self.error, self._due = result, None, now + interval
            self._backoff.reset()
        elif isinstance(result, SourceError):
            self.error, self._due = result, now + min(interval, self._backoff.failed(now))
            if self.snapshot and self.snapshot.keys != result.keys:  # The present keys have not vouched for it.
                self.snapshot = None
            if isinstance(result, Postponed):
                self._due = max(self._due, result.until)
        else:
            raise result
        self.settled = True
