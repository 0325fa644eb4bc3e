"""What a BundleDeployment's status amounts to for a notification, and the words for it. It is pure."""

from provisioner.api.bundle_status import BundleStatus
from provisioner.api.next_step import next_step
from provisioner.api.status import READY, STALLED
from provisioner.api.text import epoch, keep_head
from provisioner.notify.decide import Situation, State

CAUSE_BYTES = 600  # With the rest, that fits the 1,000 characters of Teams and Rocket.Chat.


def situation(name: str, generation: int, status: BundleStatus, *, deleting: bool) -> Situation | None:
    """The status is redacted already. What it says of an earlier spec does not count."""
    true = {row.type: row for row in status.conditions if (row.status, row.observed_generation) == ("True", generation)}
    if stalled := true.get(STALLED):
        lines = (
            f"Cause ({stalled.reason}): {keep_head(stalled.message, CAUSE_BYTES)}",
            f"Next step: {next_step(name, stalled.reason)}",
        )
        if deleting:
            return Situation(State.DELETION_FAILED, 0, f"The deletion of bundle {name} failed", lines)
        return Situation(State.FAILED, 0, f"Bundle {name} failed", lines)
    if (ready := true.get(READY)) and not deleting:
        line = f"Ready: {keep_head(ready.message, CAUSE_BYTES)}"
        return Situation(State.RECOVERED, epoch(ready.last_transition_time), f"Bundle {name} recovered", (line,))
    return None


def deleted(name: str) -> Situation:
    return Situation(State.DELETED, 0, f"Bundle {name} was deleted", ("It is gone, and so is its failure.",))
