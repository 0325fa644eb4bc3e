"""Whether one watch works, how long its next request is to last, and when to try again after a failure."""

import random
import time

import structlog

from provisioner.api import redaction
from provisioner.api.backoff import Backoff
from provisioner.api.errors import ProvisionerError
from provisioner.api.text import keep_head, one_line
from provisioner.cluster.client import ApiError

log = structlog.get_logger()

# A quiet watch and a dead connection look alike. So the server is asked to end each watch soon, and one that stays
# silent past its end is dead.
WATCH_SECONDS = (25, 35)
TRIAL_SECONDS = 2  # After a failure. Only a watch that ends as it was asked to shows that the whole way is open.
GRACE_SECONDS = 5
SHORTEST_SECONDS = 1.0
LONGEST_PAUSE = 5.0
LONGEST_RETRY_AFTER = 30.0


def expired() -> ApiError:
    return ApiError(410, "the API server no longer has the changes since the last list")


def went_silent(seconds: float) -> ApiError:
    return ApiError(0, f"the API server sent nothing for {seconds:g}s")


def ended_early() -> ApiError:
    return ApiError(0, "the connection was closed early")


def garbled() -> ApiError:
    return ApiError(0, "the answer is cut short, or is not the API server's; check what stands before it")


class WatchHealth:
    def __init__(self, path: str) -> None:
        self.problem: str | None = "not watching yet"
        self.is_not_served = False
        self._path = path
        self._backoff = Backoff(first=0.25, longest=LONGEST_PAUSE)
        self._has_warned = False

    @property
    def failure(self) -> str | None:
        """The problem, unless it is only that the watch is still starting."""
        return self.problem if self._has_warned else None

    def next_seconds(self) -> int:
        return TRIAL_SECONDS if self._backoff.has_failed() else random.randint(*WATCH_SECONDS)

    def opened(self) -> None:
        if not self._backoff.has_failed():
            self.problem = None

    def held(self) -> None:
        """A request has lasted, and has ended in good order."""
        if self._has_warned:
            log.info("A watch works again", path=self._path)
        self.problem, self._has_warned, self.is_not_served = None, False, False
        self._backoff.reset()

    def failed(self, error: BaseException) -> float:
        """Return the seconds to wait before the next list."""
        self.is_not_served = isinstance(error, ApiError) and error.code == 404
        is_routine = isinstance(error, ApiError) and error.code == 410 and not self._backoff.has_failed()
        if not is_routine:
            cause = str(error) if isinstance(error, ProvisionerError) else f"unexpected {type(error).__name__}"
            cause = keep_head(one_line(redaction.everywhere(cause)), 500)
            self.problem = f"Cannot watch {self._path}: {cause}"
            if not self._has_warned:
                log.warning("A watch failed; retrying", path=self._path, error=cause)
            self._has_warned = True
        asked = min(error.retry_after, LONGEST_RETRY_AFTER) if isinstance(error, ApiError) else 0
        return max(asked, self._backoff.failed(time.monotonic()) * random.uniform(0.8, 1))
