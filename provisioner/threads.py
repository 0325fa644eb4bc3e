"""Keeps long computations off the event loop, without paying for a thread on the many short ones."""

import asyncio
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")
_SMALL = 20_000  # Bytes of YAML that take a few milliseconds.
_PATIENCE = 5.0
_THREADS = 64
_SWITCH_AFTER = 0.0002


def share_fairly() -> None:
    """Keep one bundle's long computation from holding up the others."""
    # Python gives two cores six threads, and every look-up of a host name needs one of them.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
    # After each system call the event loop waits this long for a busy thread. The default is 5 ms.
    sys.setswitchinterval(_SWITCH_AFTER)


async def compute(size: int, work: Callable[[], Result]) -> Result:
    return work() if size < _SMALL else await asyncio.to_thread(work)


async def run(work: Callable[[], Result]) -> Result:
    """For work on files. A thread cannot be cancelled, so this waits for it before the caller removes its folder."""
    thread = asyncio.get_running_loop().run_in_executor(None, work)
    try:
        return await asyncio.shield(thread)
    except asyncio.CancelledError:
        await asyncio.wait([thread], timeout=_PATIENCE)
        raise
