"""What is said of one object's health, and the reading of its conditions."""

from dataclasses import dataclass
from enum import IntEnum

from provisioner.api.names import Object


class State(IntEnum):
    HEALTHY = 0
    PROGRESSING = 1
    UNHEALTHY = 2


@dataclass(frozen=True)
class Verdict:
    state: State
    detail: str = ""
    note: str = ""  # What the user should know although it is no fault, such as that the object is paused.
    needs_pods: bool = False  # The failure is to be expected while the bundle's workloads are not up.


HEALTHY = Verdict(State.HEALTHY)
UNSEEN = Verdict(State.PROGRESSING, "its controller has not seen the latest spec")


def noted(note: str) -> Verdict:
    return Verdict(State.HEALTHY, note, note)


def conditions(status: Object) -> list[Object]:
    found = status.get("conditions") if isinstance(status, dict) else None
    return [entry for entry in found if isinstance(entry, dict)] if isinstance(found, list) else []


def condition(status: Object, kind: str) -> Object:
    return next((entry for entry in conditions(status) if entry.get("type") == kind), {})


def first_true(status: Object, *kinds: str) -> Object:
    """The first of these conditions that is true. Empty if none is."""
    return next((found for kind in kinds if (found := condition(status, kind)).get("status") == "True"), {})


def words(source: Object) -> str:
    """The reason and message of a condition, a container's state or a pod's status."""
    return ": ".join(str(source[key]) for key in ("reason", "message") if source.get(key))
