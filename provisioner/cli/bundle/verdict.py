"""What a BundleDeployment's status amounts to. No I/O."""

from dataclasses import dataclass
from enum import Enum

from provisioner.api import warnings
from provisioner.api.names import CLASSES, RETRY, ROLLBACK, Object
from provisioner.api.status import (
    HAS_VALID_BUNDLE,
    HEALTHY,
    INSTALLED,
    NOT_INSTALLED,
    READY,
    ROLLED_BACK,
    STALLED,
    UNPACKED,
    WARNING,
    Condition,
    read_conditions,
)


class Phase(Enum):
    READY = "Ready"
    FAILED = "Failed"
    PROGRESSING = "Progressing"
    SUSPENDED = "Suspended"
    HELD = "Held"
    DELETING = "Deleting"

    @property
    def exit_code(self) -> int:
        return {Phase.READY: 0, Phase.FAILED: 1}.get(self, 3)

    @property
    def style(self) -> str:
        return {Phase.READY: "green", Phase.FAILED: "red"}.get(self, "yellow")


@dataclass(frozen=True)
class Verdict:
    phase: Phase
    reason: str
    message: str  # In full, where Ready holds only the first line.

    @property
    def summary(self) -> str:
        return self.message.partition("\n")[0]


def conditions_of(body: Object) -> dict[str, Condition]:
    return read_conditions(body.get("status", {}))


def judge(body: Object) -> Verdict:
    """Only conditions of the current generation count, so an old success or failure never answers for a new spec."""
    metadata, generation = body["metadata"], body["metadata"]["generation"]
    current = {kind: condition for kind, condition in conditions_of(body).items() if condition.generation == generation}
    ready, stalled = current.get(READY), current.get(STALLED)
    request = metadata.get("annotations", {}).get(ROLLBACK)
    if request and request != body.get("status", {}).get("lastRollback", {}).get("request"):
        return Verdict(Phase.PROGRESSING, "Pending", "The controller has not answered the rollback or resume yet")
    if stalled and stalled.status:
        retry = metadata.get("annotations", {}).get(RETRY)
        if retry and retry != body["status"].get("lastRetry"):
            return Verdict(Phase.PROGRESSING, "RetryRequested", "The controller has not finished the requested retry")
        return Verdict(Phase.FAILED, stalled.reason, _in_full(stalled, current))
    if "deletionTimestamp" in metadata:
        return Verdict(Phase.DELETING, "Deleting", ready.message if ready and not ready.status else "Being deleted")
    if ready is None:
        message = f"No controller has reported on generation {generation} yet"
        if (name := body["spec"]["provisionerClassName"]) not in CLASSES:
            message += f"; its provisioner class is {name}"
        return Verdict(Phase.PROGRESSING, "Pending", message)
    at_rest = {"Suspended": Phase.SUSPENDED, ROLLED_BACK: Phase.HELD}
    phase = Phase.READY if ready.status else at_rest.get(ready.reason, Phase.PROGRESSING)
    return Verdict(phase, ready.reason, _in_full(ready, current))


def _in_full(summary: Condition, current: dict[str, Condition]) -> str:
    for condition in filter(None, map(current.get, (UNPACKED, HAS_VALID_BUNDLE, INSTALLED, HEALTHY))):
        if not condition.status and condition.reason == summary.reason:
            return condition.message
    return summary.message


def warnings_of(body: Object) -> list[str]:
    warning = conditions_of(body).get(WARNING)
    return warning.message.split("\n") if warning else []


def cause_of(body: Object, verdict: Verdict) -> list[str]:
    """The verdict's lines for people, who see the warnings beside them, and also how the workloads fare."""
    conditions = conditions_of(body)
    first, *rest = verdict.message.split("\n")
    if warning := conditions.get(WARNING):
        first = first.removesuffix(f"; {warnings.summary(warning.message)}")
        rest = [line for line in rest if line not in warnings_of(body)]
    health = conditions.get(HEALTHY)
    if health and health.generation == body["metadata"]["generation"] and verdict.reason != "RetryRequested":
        if health.message.startswith(f"{NOT_INSTALLED}. "):
            what_runs = health.message.removeprefix(f"{NOT_INSTALLED}. ").split("\n")
            return [first.partition(f". {what_runs[0][:40]}")[0], *rest, *what_runs]
        installed = conditions.get(INSTALLED)
        if installed and installed.reason == ROLLED_BACK and installed.message not in first:
            rest.append(installed.message)
        if verdict.phase is Phase.READY:
            rest += health.message.split("\n")[2:]  # Ready has the first of its notes.
    return [first, *rest]


def kept_by(body: Object) -> list[str]:
    return list(body.get("status", {}).get("leftovers", {}).get("kept", []))
