"""Which message one receiver is owed. It is pure.

A failure always goes out at once, so that nobody believes in a recovery that has not lasted. Flapping is folded by
holding back the recovery: the more often something has relapsed, the longer it must stay well first.
"""

from dataclasses import dataclass
from enum import StrEnum

from provisioner.api.bundle_status import Told
from provisioner.api.text import epoch, timestamp

HOLDS = (0, 30, 120, 600)  # Seconds, by the number of relapses.
CALM = 3600  # A failure this long after a recovery is no relapse.
RETRIES = (2, 5, 15, 30, 60, 120, 300, 900, 3600, 10_800)  # Seconds after each failed try.


class State(StrEnum):
    FAILED = "Failed"
    DELETION_FAILED = "DeletionFailed"
    RECOVERED = "Recovered"
    DELETED = "Deleted"

    @property
    def is_failure(self) -> bool:
        return self in (State.FAILED, State.DELETION_FAILED)


@dataclass(frozen=True)
class Situation:
    """Work in progress and a suspension are none. The texts are already redacted."""

    state: State
    since: float
    title: str
    lines: tuple[str, ...]


@dataclass(frozen=True)
class Due:
    told: Told  # What to store before the first try.
    wait: float = 0


def due(receiver: str, last: Told | None, situation: Situation, now: float) -> Due | None:
    """A message that was not confirmed may still have arrived, so it counts as said when the state turns."""
    state, relapses, wait = situation.state, last.relapses if last else 0, 0.0
    if last is None:
        if not state.is_failure:
            return None
    elif last.state == state:
        return None if last.delivered else Due(last)
    elif last.state == State.RECOVERED:
        if state is State.DELETED and last.delivered:
            return None
        relapses = relapses + 1 if last.time and now < epoch(last.time) + CALM else 0
    elif state is State.RECOVERED:
        wait = min(_hold(relapses), max(0.0, situation.since + _hold(relapses) - now))
    return Due(Told(receiver=receiver, state=state.value, time=timestamp(now), relapses=relapses), wait)


def lines_for(situation: Situation, told: Told) -> tuple[str, ...]:
    if situation.state is not State.FAILED or not told.relapses:
        return situation.lines
    hold = _hold(told.relapses)
    span = f"{hold // 60} minutes" if hold > 60 else f"{hold} seconds"
    return (*situation.lines, f"It has failed again, so a recovery is reported only once it has lasted {span}.")


def retry_in(failed_tries: int) -> float | None:
    return RETRIES[failed_tries - 1] if failed_tries <= len(RETRIES) else None


def _hold(relapses: int) -> int:
    return HOLDS[min(relapses, len(HOLDS) - 1)]
