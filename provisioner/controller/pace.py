"""Bounds how often one bundle is reconciled, so that an object that never stops changing costs the others little."""

from collections import OrderedDict

PASSES_AT_ONCE = 40  # More than an install and its start-up need.
PASS_EVERY = 0.25


class Pace:
    def __init__(self) -> None:
        self._rested_at: OrderedDict[str, float] = OrderedDict()  # When each has its whole allowance again.

    def __len__(self) -> int:
        return len(self._rested_at)

    def delay(self, name: str, now: float) -> float:
        """Count a pass, and return how long it must wait."""
        while self._rested_at and next(iter(self._rested_at.values())) <= now:
            self._rested_at.popitem(last=False)
        self._rested_at[name] = max(self._rested_at.pop(name, now), now) + PASS_EVERY
        return max(0.0, self._rested_at[name] - now - PASSES_AT_ONCE * PASS_EVERY)
