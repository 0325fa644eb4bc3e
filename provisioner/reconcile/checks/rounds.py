"""When everything is checked afresh. Within a round, a check keeps what it found of objects that have not changed."""

import time

from provisioner.api.names import RETRY
from provisioner.api.spec import Bundle
from provisioner.reconcile.results import Result

_EARLY = 0.1  # Of the interval. The source is due at about the same time, and one pass can serve both.


class Rounds:
    def __init__(self) -> None:
        self.number = 0
        self._began_for: tuple[int, str | None] | None = None
        self._ends_at = 0.0

    def advance(self, bundle: Bundle) -> Result:
        """A round begins with each spec, each `kubectl bundle retry` and each `interval`."""
        now, interval = time.monotonic(), bundle.spec.interval
        occasion = bundle.generation, bundle.annotations.get(RETRY)
        if occasion != self._began_for or now >= self._ends_at - _EARLY * interval:
            self.number, self._began_for, self._ends_at = self.number + 1, occasion, now + interval
        return Result(again_in=self._ends_at - now)
