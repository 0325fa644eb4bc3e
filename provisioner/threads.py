"""Keeps long computations off the event loop, without paying for a thread on the many short ones."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")
_SMALL = 20_000  # Bytes of YAML that take a few milliseconds.


async def compute(size: int, work: Callable[[], Result]) -> Result:
    return work() if size < _SMALL else await asyncio.to_thread(work)
