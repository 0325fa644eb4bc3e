"""When to try again after a failure."""

from collections.abc import Hashable
from dataclasses import dataclass


@dataclass
class Backoff:
    """The delay doubles while the same input keeps failing. Another input is tried at once."""

    first: float = 2.0
    longest: float = 300.0
    _input: Hashable = None
    _delay: float = 0.0
    _until: float = 0.0

    def failed(self, now: float, input: Hashable = None) -> float:
        self._delay = min(self._delay * 2, self.longest) if self.has_failed(input) else self.first
        self._input, self._until = input, now + self._delay
        return self._delay

    def has_failed(self, input: Hashable = None) -> bool:
        return bool(self._delay) and input == self._input

    def remaining(self, now: float, input: Hashable = None) -> float:
        return max(0.0, self._until - now) if self.has_failed(input) else 0.0

    def reset(self) -> None:
        self._delay = 0.0
