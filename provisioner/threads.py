"""Keeps long computations off the event loop, without paying for a thread on the many short ones."""

import asyncio
import gc
import sys
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

Result = TypeVar("Result")
_SMALL = 20_000  # Bytes of YAML that take a few milliseconds.
_PATIENCE = 5.0
_THREADS = 64
_SWITCH_AFTER = 0.0002
_USUAL_COLLECTIONS = gc.get_threshold()
_RARE_FULL_COLLECTIONS = (*_USUAL_COLLECTIONS[:2], 2000)
_jobs: set[object] = set()


def share_fairly() -> None:
    """Keep one bundle's long computation from holding up the others."""
    # Python gives two cores six threads, and every look-up of a host name needs one of them.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
    # After each system call the event loop waits this long for a busy thread. The default is 5 ms.
    sys.setswitchinterval(_SWITCH_AFTER)


async def compute(size: int, work: Callable[[], Result]) -> Result:
    if size < _SMALL:
        return work()
    with _putting_off_full_collections():
        return await asyncio.to_thread(_leaving_nothing, work)


async def run(work: Callable[[], Result]) -> Result:
    """For work on files. A thread cannot be cancelled, so this waits for it before the caller removes its folder."""
    thread = asyncio.get_running_loop().run_in_executor(None, _leaving_nothing, work)
    try:
        with _putting_off_full_collections():
            return await asyncio.shield(thread)
    except asyncio.CancelledError:
        await asyncio.wait([thread], timeout=_PATIENCE)
        raise


def _leaving_nothing(work: Callable[[], Result]) -> Result:
    """An error's traceback would keep all that was parsed so far, until a full collection."""
    try:
        return work()
    except Exception as error:
        cause: BaseException | None = error
        while cause:
            traceback.clear_frames(cause.__traceback__)
            cause = cause.__context__
        raise


@contextmanager
def _putting_off_full_collections() -> Iterator[None]:
    """A full collection stops all threads, and takes a second while a job holds a million nodes of YAML."""
    _jobs.add(job := object())
    gc.set_threshold(*_RARE_FULL_COLLECTIONS)
    try:
        yield
    finally:
        _jobs.remove(job)
        if not _jobs:
            gc.set_threshold(*_USUAL_COLLECTIONS)
