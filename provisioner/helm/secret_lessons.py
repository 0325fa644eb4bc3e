"""Teaches a redactor any number of secrets without holding up the event loop."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from provisioner import threads
from provisioner.api import redaction
from provisioner.api.redaction import Redactor

_AT_ONCE = 5000  # About ten milliseconds.


async def teach(
    redactor: Redactor, secrets: Collection[str], holding: Callable[[], AbstractContextManager[None]] = nullcontext
) -> None:
    """Each batch is learnt inside `holding`, so that what another task learns between them is not."""
    needles = await threads.compute(sum(map(len, secrets)), partial(redaction.prepared, secrets))
    for start in range(0, len(needles) or 1, _AT_ONCE):
        if start:
            await asyncio.sleep(0)
        with holding():
            redactor.learn_prepared(needles[start : start + _AT_ONCE])
