"""Keeps long computations off the event loop, without paying for a thread on the many short ones."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")
_SMALL = 20_000  # Bytes of YAML that take a few milliseconds.
_PATIENCE = 5.0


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
