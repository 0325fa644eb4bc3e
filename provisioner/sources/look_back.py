"""Finds out, in the background, what became of a commit that someone waits for and that a branch is not at."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace

import structlog

from provisioner.api.errors import ProvisionerError
from provisioner.api.source_spec import GitRef, Source
from provisioner.sources.context import Snapshot
from provisioner.sources.fetcher import Fetcher
from provisioner.sources.git import ancestry
from provisioner.sources.layout import Layout

log = structlog.get_logger()


@dataclass(frozen=True)
class Passed:
    commit: str
    digest: str  # Of the bundle's files in it. Empty if they could not be had.


class LookBack:
    """For one bundle. It answers one question at a time, and asks the server once for each tip of the branch."""

    def __init__(self, fetcher: Fetcher, wake: Callable[[], None]) -> None:
        self._fetcher = fetcher
        self._wake = wake
        self._question: tuple[Source, Layout, str, str] | None = None
        self._task: asyncio.Task[Passed | None] | None = None

    def __del__(self) -> None:
        if self._task and not self._task.get_loop().is_closed():
            self._task.cancel()

    def ask(self, source: Source, layout: Layout, tip: str, digits: str) -> None:
        question, wake = (source, layout, tip, digits), self._wake  # The task must not keep this object alive.
        if question != self._question and not (self._task and not self._task.done()):
            self._question, self._task = question, asyncio.create_task(_passed(self._fetcher, *question))
            self._task.add_done_callback(lambda task: None if task.cancelled() else wake())

    def answer(self, source: Source, layout: Layout, tip: str) -> Passed | None:
        is_current = self._question is not None and self._question[:3] == (source, layout, tip)
        return self._task.result() if is_current and self._task and self._task.done() else None


async def _passed(fetcher: Fetcher, source: Source, layout: Layout, tip: str, digits: str) -> Passed | None:
    assert source.git
    try:
        async with asyncio.timeout(fetcher.context.limits.fetch_seconds):
            commit = await ancestry.find(source.git, tip, digits, replace(fetcher.context))
    except (ProvisionerError, OSError) as error:  # The wait then runs into its timeout. The message may hold secrets.
        log.info("Cannot read the history of the branch", error=type(error).__name__)
        return None
    if not commit:
        return None
    pinned = source.model_copy(update={"git": source.git.model_copy(update={"ref": GitRef(commit=commit)})})
    look = fetcher.look(pinned, float("-inf"), None, layout)
    found = await asyncio.shield(look.task)  # Other bundles may share it.
    return Passed(commit, found.content_digest if isinstance(found, Snapshot) else "")
