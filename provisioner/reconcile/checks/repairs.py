"""How often one object may be restored."""

from dataclasses import dataclass


@dataclass
class Repairs:
    """Tells a fight with another controller from a person's edits, for one object."""

    what: str = ""
    _score: float = 0.0
    _not_before: float = float("-inf")

    def wait(self, now: float) -> float:
        return max(0.0, self._not_before - now)

    def made(self, now: float, what: str, *, deleted: bool) -> None:
        """From the fifth edit in a row, or the twentieth deletion, the pauses double from 10 s to 5 minutes."""
        in_a_row = now - self._not_before < 30
        self.what, self._score = what, (self._score if in_a_row else 0) + (0.25 if deleted and self._score < 5 else 1)
        self._not_before = now + (min(10 * 2 ** min(self._score - 5, 5), 300) if self._score >= 5 else 0)
