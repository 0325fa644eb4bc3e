"""Threads for the work on a source's files. They can be cancelled, and a long job never delays a short one.

They are not the event loop's pool, in which a few large archives would make all other bundles wait.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextvars import ContextVar
from typing import TypeVar

Result = TypeVar("Result")

_SHORT_JOBS, _LONG_JOBS = threading.Semaphore(4), threading.Semaphore(2)
_SHORT = 0.2  # Seconds of CPU time, after which a job goes on among the long ones.
_PATIENCE = 5.0


class _Abandoned(BaseException):
    """Ends a job's thread. It is no Exception, so that no reader of archives takes it for damage."""


class _Job:
    def __init__(self) -> None:
        self.cancelled = False
        self.lane: threading.Semaphore | None = None

    def enter(self, lane: threading.Semaphore) -> None:
        self.leave()
        while not self.cancelled and not self.lane:
            self.lane = lane if lane.acquire(timeout=0.25) else None

    def leave(self) -> None:
        if self.lane:
            self.lane.release()
            self.lane = None


_job: ContextVar[_Job | None] = ContextVar("job", default=None)


def checkpoint() -> None:
    """A job calls this between its steps. It raises if the job was cancelled, and may wait for its turn."""
    if job := _job.get():
        if job.lane is _SHORT_JOBS and time.thread_time() > _SHORT:
            job.enter(_LONG_JOBS)
        if job.cancelled:
            raise _Abandoned


def paced(steps: Iterable[Result]) -> Iterator[Result]:
    """Many small steps, with a checkpoint now and then."""
    for number, step in enumerate(steps):
        if not number % 1000:
            checkpoint()
        yield step


async def run(work: Callable[[], Result]) -> Result:
    """A cancellation waits for the next checkpoint, so that the caller can then remove the job's folder."""
    job = _Job()

    def in_turn() -> Result:
        _job.set(job)
        try:
            job.enter(_SHORT_JOBS)
            checkpoint()
            return work()
        finally:
            job.leave()

    thread = start(in_turn)
    try:
        return await asyncio.shield(thread)
    except asyncio.CancelledError:
        job.cancelled = True
        await asyncio.wait([thread], timeout=_PATIENCE)
        raise


def start(work: Callable[[], Result]) -> asyncio.Future[Result]:
    """Run `work` at once in a thread of its own, which does not keep the process alive."""
    outcome: Future[Result] = Future()
    outcome.set_running_or_notify_cancel()

    def settle() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=settle, name="source", daemon=True).start()
    future = asyncio.wrap_future(outcome)
    future.add_done_callback(lambda done: done.cancelled() or done.exception())  # Nobody may be waiting any more.
    return future
