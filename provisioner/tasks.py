"""Waiting that a cancellation always ends. On Python 3.11, `asyncio.wait_for` can swallow one, so it is not used."""

import asyncio
from contextlib import suppress
from typing import Any

PATIENCE = 15.0  # Longer than Helm is given to stop.


async def wait_for_event(event: asyncio.Event, seconds: float) -> bool:
    """Return whether the event was set in time."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


async def end(*tasks: asyncio.Future[Any], patience: float = PATIENCE) -> None:
    """Cancel the tasks and let them clean up. One that takes too long is cancelled again, and left behind."""
    running = [task for task in tasks if task.cancel()]
    try:
        if running:
            await asyncio.wait(running, timeout=patience)
    finally:
        for task in running:
            task.cancel()
