"""Where one cluster stands in one set, and what is to be done there next. placed.py and leaving.py work that out."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from provisioner.api.set_spec import SetSpec
from provisioner.fleet.rollout.record import Record
from provisioner.fleet.rollout.view import CONNECTING, Finding, Seen, View


class State(StrEnum):
    """In the order in which they need attention."""

    FAILED = "Failed"
    UNREACHABLE = "Unreachable"
    SUSPENDED = "Suspended"
    KEPT = "Kept"
    REMOVING = "Removing"
    PROGRESSING = "Progressing"
    PROVING = "Proving"
    CONNECTING = "Connecting"
    WAITING = "Waiting"
    READY = "Ready"
    FORGOTTEN = "Forgotten"  # It is neither shown nor counted.


class Step(Enum):
    NONE = auto()
    TAKE_TURN = auto()  # Only the plan can give it one.
    RESTORE = auto()  # It has had this content, and someone has edited or deleted a bundle.
    CONFIRM = auto()  # A quiet cluster and a dead one look alike, so it is asked before it counts.
    UNINSTALL = auto()
    DISOWN = auto()


@dataclass(frozen=True, slots=True)
class Errand:
    """What the hub's own requests to a cluster are doing."""

    is_running: bool = False
    refusal: Finding | None = None  # Of the last try.
    retry_at: float = 0


@dataclass(frozen=True, slots=True)
class Standing:
    name: str
    state: State
    record: Record | None = None  # What is to be remembered.
    stage: str = ""  # Empty if it does not match.
    finding: Finding = Finding()  # noqa: RUF009 - It is frozen.
    step: Step = Step.NONE
    subject: Seen | None = None  # What is to be uninstalled or disowned.
    is_outdated: bool = False  # It has not had its turn, so its state says nothing of the new content.
    is_busy: bool = False
    is_refused: bool = False  # The new content could not be written.
    due: float = math.inf  # When it changes by time alone.
    address: str = ""

    @property
    def is_proved(self) -> bool:
        return bool(self.record and self.record.proved)


@dataclass(frozen=True)
class Setting:
    """What is the same for all clusters of a set."""

    hub: str
    name: str
    spec: SetSpec
    rollout: str = ""
    is_complete: bool = False
    is_deleting: bool = False
    may_change: bool = True  # Not while it is suspended or invalid.
    # The other sets that want a bundle of this name in a cluster with these labels.
    claimants: Callable[[str, Mapping[str, str]], list[str]] = lambda bundle, labels: []

    def bundles_in(self, view: View) -> list[Seen]:
        """A label alone hands over only what the set lists, or the rest would pass for dropped, and be removed."""
        return [
            seen
            for seen in view.bundles.values()
            if seen.belongs_to(self.hub, self.name)
            and (seen.hub or any(bundle.name == seen.name for bundle in self.spec.bundles))
        ]


def out_of_reach(problem: Finding) -> State:
    return State.CONNECTING if problem.reason == CONNECTING else State.UNREACHABLE
