"""Quick retries of errors that tend to pass, and the pauses that servers ask for with Retry-After."""

import asyncio
import math
import random
import time
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import TypeVar

from provisioner.api.errors import SourceError
from provisioner.api.spec import format_duration

Result = TypeVar("Result")

PASSING_STATUSES = (408, 500, 502, 503, 504)
LONGEST_PAUSE = 3600
_DELAYS = (0.2, 0.6)
_SHORT_PAUSE = 2.0  # A longer one ends the fetch, so that the status tells of it.
_MOST_PAUSES = 4096


class Passing(SourceError):
    """The same request may well succeed, after `pause` seconds if the server asked for that."""

    def __init__(self, message: str, pause: float = 0.0) -> None:
        super().__init__(message)
        self.pause = pause


class Postponed(SourceError):
    """The server wants no request before `until`, on the monotonic clock."""

    def __init__(self, message: str, until: float) -> None:
        super().__init__(message)
        self.until = until


class Retries:
    """A pause outlives the fetch that met it, and holds for every bundle that would ask the same."""

    def __init__(self) -> None:
        self._pauses: dict[Hashable, tuple[str, float]] = {}  # Oldest first.

    async def run(self, key: Hashable, attempt: Callable[[], Awaitable[Result]]) -> Result:
        """`key` says what is asked, and by whom."""
        delays = iter(_DELAYS)
        while True:
            while remaining := self._remaining(key):
                if remaining > _SHORT_PAUSE:
                    raise Postponed(*self._pauses[key])
                await asyncio.sleep(remaining)
            try:
                return await attempt()
            except Passing as error:
                delay = next(delays, None)
                if error.pause:
                    self._note(key, error)
                    if delay is None or error.pause > _SHORT_PAUSE:
                        raise Postponed(*self._pauses[key]) from error
                elif delay is None:
                    raise
                else:
                    await asyncio.sleep(delay * random.uniform(0.75, 1.25))

    def _note(self, key: Hashable, error: Passing) -> None:
        message = f"{error} The next try waits {format_duration(error.pause)}, as the server's Retry-After asks."
        until = time.monotonic() + max(error.pause, self._remaining(key))
        self._pauses.pop(key, None)
        self._pauses[key] = message, until
        if len(self._pauses) > _MOST_PAUSES:
            del self._pauses[next(iter(self._pauses))]

    def _remaining(self, key: Hashable) -> float:
        if key in self._pauses and (remaining := self._pauses[key][1] - time.monotonic()) > 0:
            return remaining
        self._pauses.pop(key, None)
        return 0.0


def for_status(message: str, status: int, pause: float) -> SourceError:
    """A 429 that names no pause is left to the slower retries, because quick ones would only add to the count."""
    return Passing(message, pause) if pause or status in PASSING_STATUSES else SourceError(message)


def asked_pause(retry_after: str, date: str = "") -> float:
    """The seconds that these headers ask for. A date is read by the server's own clock."""
    with suppress(ValueError, OverflowError):
        return float(math.ceil(min(max(float(retry_after), 0), LONGEST_PAUSE)))
    if until := _date(retry_after):
        seconds = (until - (_date(date) or datetime.now(UTC))).total_seconds()
        return float(math.ceil(min(max(seconds, 0), LONGEST_PAUSE)))
    return 0.0


def postponement(error: BaseException | None) -> Postponed | None:
    """Callers wrap an error to say what they were doing."""
    return error if error is None or isinstance(error, Postponed) else postponement(error.__cause__)


def _date(text: str) -> datetime | None:
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(text)
        return date if date.tzinfo else date.replace(tzinfo=UTC)
    return None
