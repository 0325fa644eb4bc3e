"""What a BundleDeployment's status amounts to for a notification, and the words for it. It is pure."""

from provisioner.api.bundle_status import BundleStatus, StoredCondition
from provisioner.api.next_step import next_step
from provisioner.api.status import HEALTHY, READY, STALLED
from provisioner.api.text import epoch, first_line, keep_head
from provisioner.notify.decide import Situation, State

CAUSE_BYTES = 600  # With the rest, that fits the 1,000 characters of Teams and Rocket.Chat.


def situation(name: str, generation: int, status: BundleStatus, *, deleting: bool) -> Situation | None:
    """The status is redacted already. What it says of an earlier spec does not count."""
    true = {row.type: row for row in status.conditions if (row.status, row.observed_generation) == ("True", generation)}
    if stalled := true.get(STALLED):
        return failed(f"bundle {name}", stalled, str(next_step(name, stalled.reason)), deleting=deleting)
    if (ready := true.get(READY)) and not deleting:
        return recovered(f"bundle {name}", ready)
    return _of_what_runs(name, status, generation) if status.plan and not deleting else None


def _of_what_runs(name: str, status: BundleStatus, generation: int) -> Situation | None:
    """A plan may wait for days, and `Ready` speaks only of that."""
    health = next(
        (row for row in status.conditions if (row.type, row.observed_generation) == (HEALTHY, generation)), None
    )
    if health and health.reason == "Unhealthy":
        cause = f"Cause (Unhealthy): {keep_head(first_line(health.message), CAUSE_BYTES)}"
        return Situation(
            State.FAILED, 0, f"Bundle {name} failed", (cause, f"Next step: {next_step(name, 'Unhealthy')}")
        )
    if health and health.status == "True":
        line = "What runs is healthy, and a plan waits for approval."
        return Situation(State.RECOVERED, epoch(health.last_transition_time), f"Bundle {name} recovered", (line,))
    return None


def failed(subject: str, stalled: StoredCondition, step: str, *, deleting: bool) -> Situation:
    """`subject` is such as "bundle shop"."""
    lines = f"Cause ({stalled.reason}): {keep_head(stalled.message, CAUSE_BYTES)}", f"Next step: {step}"
    if deleting:
        return Situation(State.DELETION_FAILED, 0, f"The deletion of {subject} failed", lines)
    return Situation(State.FAILED, 0, f"{subject.capitalize()} failed", lines)


def recovered(subject: str, ready: StoredCondition) -> Situation:
    line = f"Ready: {keep_head(ready.message, CAUSE_BYTES)}"
    return Situation(State.RECOVERED, epoch(ready.last_transition_time), f"{subject.capitalize()} recovered", (line,))


def deleted(name: str, noun: str = "Bundle") -> Situation:
    return Situation(State.DELETED, 0, f"{noun} {name} was deleted", ("It is gone, and so is its failure.",))
