"""Waits for a change of the node's ResourceSlices, whatever the API server answers, and through silence too."""

import asyncio
import random

from driver.base import DriverError
from driver.kube import WATCH_SECONDS, ApiError, Kube
from driver.readiness import Readiness

# A quiet watch and a dead connection look alike. So each request is short, and one that outlasts its end is dead.
REQUEST_SECONDS = (25, 35)
TRIAL_SECONDS = 2  # After a failure. Only a request that ends in good order shows that the whole way is open.
FIRST_PAUSE, LONGEST_PAUSE, LONGEST_RETRY_AFTER = 0.25, 5.0, 30.0


def asked_pause(error: Exception) -> float:
    return min(error.retry_after, LONGEST_RETRY_AFTER) if isinstance(error, ApiError) else 0


class SliceWatch:
    def __init__(self, kube: Kube, selector: str, readiness: Readiness) -> None:
        self._kube = kube
        self._selector = selector
        self._readiness = readiness
        self._pause = 0.0  # After the last failure, if no request has worked since.

    async def wait(self, path: str, since: str) -> None:
        """Return when it is time to list again: after a change, a failure, or some quiet minutes."""
        version: str | None = since
        quiet = 0
        try:
            while version and quiet < WATCH_SECONDS:
                seconds = TRIAL_SECONDS if self._pause else random.randint(*REQUEST_SECONDS)
                version = await self._kube.wait_for_change(path, version, seconds, fieldSelector=self._selector)
                quiet, self._pause = quiet + seconds, 0
                self._readiness.ok("watch")
        except DriverError as error:
            if self._pause or not (isinstance(error, ApiError) and error.code == 410):  # One 410 is routine.
                self._readiness.failed("watch", f"cannot watch ResourceSlices: {error}")
            self._pause = min(self._pause * 2, LONGEST_PAUSE) or FIRST_PAUSE
            await asyncio.sleep(max(asked_pause(error), self._pause * random.uniform(0.8, 1)))
