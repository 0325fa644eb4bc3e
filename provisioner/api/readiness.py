"""How `Ready` follows from the other conditions, and how they all are stored."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from provisioner.api import warnings
from provisioner.api.bundle_status import BundleStatus, DeployedRevision, HistoryEntry, StoredCondition
from provisioner.api.release import Versions
from provisioner.api.status import (
    AT_REST,
    DRIFTED,
    HAS_VALID_BUNDLE,
    HEALTHY,
    HELM_LOG,
    IN_PROGRESS,
    INSTALLED,
    LINE_LIMIT,
    NOT_INSTALLED,
    READY,
    RECONCILING,
    RELEASE_NOTES,
    STALLED,
    TRUTH,
    UNPACKED,
    WARNING,
    Condition,
)
from provisioner.api.text import first_line, keep_head, one_line, timestamp

_ORDER = (
    READY,
    RECONCILING,
    STALLED,
    UNPACKED,
    HAS_VALID_BUNDLE,
    INSTALLED,
    HEALTHY,
    WARNING,
    DRIFTED,
    HELM_LOG,
    RELEASE_NOTES,
)
_TEXT: dict[bool | None, Literal["True", "False", "Unknown"]] = {True: "True", False: "False", None: "Unknown"}


def history_entry(action: str, versions: Versions, error: str | None, now: float) -> HistoryEntry:
    """The error must already be redacted."""
    result, message = "Succeeded" if error is None else "Failed", keep_head(one_line(error or ""), 256)
    fields = {"time": timestamp(now), "action": action, "result": result, "message": message}
    return HistoryEntry.model_validate(fields | versions.fields())


def readiness(
    conditions: Mapping[str, Condition], generation: int, hold: Condition | None, release: DeployedRevision | None
) -> Condition:
    """`Ready`. A `hold` comes before any other cause, and without a `release` the bundle cannot be ready yet."""
    ready = _without_warnings(conditions, generation, hold, release)
    warning = conditions.get(WARNING)
    ending = f"; {warnings.summary(warning.message)}" if warning and warning.generation == generation else ""
    cause = ready.message.removesuffix(ending)  # With `health.warnings: Fail` it ends so already.
    return replace(ready, message=keep_head(cause, LINE_LIMIT - len(ending.encode())) + ending)


def _without_warnings(
    conditions: Mapping[str, Condition], generation: int, hold: Condition | None, release: DeployedRevision | None
) -> Condition:
    current = {kind: condition for kind, condition in conditions.items() if condition.generation == generation}
    installed = current.get(INSTALLED)
    if installed and installed.reason.startswith("Uninstall"):
        deciding: tuple[str, ...] = (INSTALLED,)
    elif installed and installed.status:  # A source that goes down does not make an installed bundle unready.
        deciding = (HEALTHY,)
    else:
        deciding = (UNPACKED, HAS_VALID_BUNDLE, INSTALLED)
    failing = [current[kind] for kind in deciding if kind in current and not current[kind].status]
    if cause := hold or next(iter(failing), None):
        return replace(cause, message=_with_what_runs(first_line(cause.message), current.get(HEALTHY)))
    if release and installed and installed.status and HEALTHY in current:
        notes = current[HEALTHY].message.split("\n")[1:2]
        message = "; ".join([f"{release.chart} {release.chart_version} is installed and healthy", *notes])
        return Condition(True, "Ready", message, generation)
    return Condition(None, "Progressing", "The controller is working on this generation", generation)


def _with_what_runs(cause: str, health: Condition | None) -> str:
    if not (health and health.message.startswith(f"{NOT_INSTALLED}. ")):
        return cause
    what_runs = keep_head(first_line(health.message).removeprefix(NOT_INSTALLED), LINE_LIMIT // 2)
    return keep_head(cause.rstrip("."), LINE_LIMIT - len(what_runs.encode())) + what_runs


def as_stored(
    conditions: Mapping[str, Condition], ready: Condition, previous: BundleStatus, now: float
) -> tuple[StoredCondition, ...]:
    """In a fixed order, with `Reconciling` or `Stalled`, and with the times of `previous` where nothing has turned."""
    chosen = {kind: conditions[kind] for kind in conditions if kind not in (RECONCILING, STALLED)} | {READY: ready}
    if not ready.status and ready.reason not in AT_REST:
        chosen[RECONCILING if ready.reason in IN_PROGRESS else STALLED] = replace(ready, status=True)
    for kind in chosen.keys() & {HELM_LOG, RELEASE_NOTES}:  # They stay true until an action replaces them.
        chosen[kind] = replace(chosen[kind], generation=ready.generation)
    since = {(stored.type, stored.status): stored.last_transition_time for stored in previous.conditions}
    return tuple(
        StoredCondition(
            type=kind,
            status=_TEXT[condition.status],
            reason=condition.reason,
            message=condition.message,
            observed_generation=condition.generation,
            last_transition_time=since.get((kind, _TEXT[condition.status])) or timestamp(now),
        )
        for kind in dict.fromkeys((*_ORDER, *chosen))
        if (condition := chosen.get(kind))
    )


def conditions_in(status: BundleStatus) -> dict[str, Condition]:
    return {
        stored.type: Condition(TRUTH[stored.status], stored.reason, stored.message, stored.observed_generation)
        for stored in status.conditions
    }


def is_true(status: BundleStatus, kind: str, generation: int) -> bool:
    return any(
        (row.type, row.status, row.observed_generation) == (kind, "True", generation) for row in status.conditions
    )
