"""One thing that a status says."""

from dataclasses import dataclass
from enum import IntEnum

from provisioner.api.names import Object
from provisioner.api.text import keep_head, one_line
from provisioner.cluster.conventions.vocabulary import Tone

LONGEST_QUOTE = 1000


class Rank(IntEnum):
    """How much of the object a signal speaks for."""

    TRACE = 0  # It counts only if there is no good news at all.
    HINT = 1  # It counts only if nothing says that the whole object is well.
    PART = 2  # It counts unless the object says that it is ready.
    WHOLE = 3
    READY = 4  # The object's last word on itself.


@dataclass(frozen=True)
class Signal:
    tone: Tone
    rank: Rank
    text: str
    generation: int | None = None  # The one that it speaks of, if it says so.
    is_work: bool = False  # The operator says that it is making what is not there yet.
    is_end: bool = False  # A run has finished well, so nothing need be ready any more.


def quote(claim: str, source: Object, *keys: str) -> str:
    """A claim, followed by the operator's own words for it."""
    parts = [claim]
    for key in keys or ("reason", "message"):
        if isinstance(said := source.get(key), str) and said.strip() and said not in parts:
            parts.append(said)
    return keep_head(one_line(": ".join(parts)[: 10 * LONGEST_QUOTE]), LONGEST_QUOTE)


def number(value: object) -> int | None:
    """A whole number, which some operators write as text."""
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 19:
        return int(value)
    return value if isinstance(value, int) and not isinstance(value, bool) else None


def mapping(value: object) -> Object:
    return value if isinstance(value, dict) else {}
