"""What a check finds."""

import math
from dataclasses import dataclass

MOMENT = 5.0  # For what Kubernetes itself, or a controller that is already running, does at once.
OPERATORS_TIME = 120.0  # For what the bundle's own controllers may make, once they all run.


@dataclass(frozen=True, slots=True)
class Concern:
    """Its line is the object's name, the claim and the detail. One that is in the status does not wait again."""

    claim: str  # The same for as long as the fault is.
    detail: str = ""
    certain_at: float = 0.0  # Until then it may be ordinary start-up.
    after_start: float = 0.0  # If set, it is certain only once the bundle has been healthy for so long.
    delay: float = 0.0  # If set, it is certain only once it has lasted so long.
    lapses_at: float = math.inf
    keeps_wording: bool = False  # The detail quotes others, whose words vary from one attempt to the next.
    last_heard: float = 0.0  # For a complaint, whose line has only its beginning.
    found_at: float = 0.0

    def due_at(self, healthy_since: float) -> float:
        started = healthy_since + self.after_start if self.after_start else 0
        return max(self.certain_at, started, self.found_at + self.delay if self.delay else 0)
