"""The conditions of a BundleDeployment, and how `Ready` follows from the others."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from provisioner.api.bundle_status import BundleStatus, DeployedRevision, HistoryEntry, StoredCondition
from provisioner.api.names import Object
from provisioner.api.redaction import Redactor
from provisioner.api.release import Versions
from provisioner.api.text import epoch, keep_head, keep_tail, one_line, timestamp

MESSAGE_LIMIT = 32_768
LINE_LIMIT = 1_024
HISTORY_LENGTH = 10

UNPACKED = "Unpacked"
HAS_VALID_BUNDLE = "HasValidBundle"
INSTALLED = "Installed"
HELM_LOG = "HelmLog"
RELEASE_NOTES = "ReleaseNotes"
HEALTHY = "Healthy"
DRIFTED = "Drifted"
READY = "Ready"
RECONCILING = "Reconciling"
STALLED = "Stalled"
_ORDER = (
    READY,
    RECONCILING,
    STALLED,
    UNPACKED,
    HAS_VALID_BUNDLE,
    INSTALLED,
    HEALTHY,
    DRIFTED,
    HELM_LOG,
    RELEASE_NOTES,
)

IN_PROGRESS = frozenset(
    {"UnpackPending", "Unpacking", "Installing", "Upgrading", "Uninstalling", "Progressing"}
    | {"DependencyNotReady", "DependentsRemain", "GateNotMet"}
)
_TEXT: dict[bool | None, Literal["True", "False", "Unknown"]] = {True: "True", False: "False", None: "Unknown"}
_TRUTH: dict[str, bool | None] = {text: truth for truth, text in _TEXT.items()}


@dataclass(frozen=True)
class Condition:
    status: bool | None
    reason: str
    message: str
    generation: int


def fitted(kind: str, text: str, public: str) -> str:
    """A message within the limit. `public` is never cut: it holds names and versions."""
    keep = keep_tail if kind == HELM_LOG else keep_head
    return keep(text, MESSAGE_LIMIT - len(public.encode())) + public


def history_entry(action: str, versions: Versions, error: str | None, now: float) -> HistoryEntry:
    """The error must already be redacted."""
    result, message = "Succeeded" if error is None else "Failed", keep_head(one_line(error or ""), 256)
    fields = {"time": timestamp(now), "action": action, "result": result, "message": message}
    return HistoryEntry.model_validate(fields | versions.fields())


def readiness(
    conditions: Mapping[str, Condition], generation: int, hold: Condition | None, release: DeployedRevision | None
) -> Condition:
    """`Ready`. A `hold` comes before any other cause, and without a `release` the bundle cannot be ready yet."""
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
        return replace(cause, message=keep_head(cause.message.partition("\n")[0], LINE_LIMIT))
    if release and installed and installed.status and HEALTHY in current:
        return Condition(True, "Ready", f"{release.chart} {release.chart_version} is installed and healthy", generation)
    return Condition(None, "Progressing", "The controller is working on this generation", generation)


def as_stored(
    conditions: Mapping[str, Condition], ready: Condition, previous: BundleStatus, now: float
) -> tuple[StoredCondition, ...]:
    """In a fixed order, with `Reconciling` or `Stalled`, and with the times of `previous` where nothing has turned."""
    chosen = {kind: conditions[kind] for kind in conditions if kind not in (RECONCILING, STALLED)} | {READY: ready}
    if not ready.status and ready.reason != "Suspended":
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
        stored.type: Condition(_TRUTH[stored.status], stored.reason, stored.message, stored.observed_generation)
        for stored in status.conditions
    }


def is_true(status: BundleStatus, kind: str, generation: int) -> bool:
    return any(
        (row.type, row.status, row.observed_generation) == (kind, "True", generation) for row in status.conditions
    )


def read_conditions(status: Object) -> dict[str, Condition]:
    return {
        row["type"]: Condition(_TRUTH[row["status"]], row["reason"], row["message"], row.get("observedGeneration", 0))
        for row in status.get("conditions", [])
    }


def false_since(status: Object, kind: str) -> float | None:
    for row in status.get("conditions", []):
        if (row["type"], row["status"]) == (kind, "False"):
            return epoch(row["lastTransitionTime"])
    return None


class Status:
    """For programs that build a status by hand. The controller uses reconcile/report.py."""

    def __init__(self, stored: Object, generation: int, redact: Redactor) -> None:
        self.generation = generation
        self.fields = {key: value for key, value in stored.items() if key != "conditions"}
        self.complete = False
        self._redact = redact
        self._conditions = read_conditions(stored)
        self._hold: Condition | None = None

    def get(self, kind: str) -> Condition | None:
        return self._conditions.get(kind)

    def current(self, kind: str) -> Condition | None:
        condition = self.get(kind)
        return condition if condition and condition.generation == self.generation else None

    def is_true(self, kind: str) -> bool:
        return bool((condition := self.current(kind)) and condition.status)

    def set(self, kind: str, status: bool | None, reason: str, text: str = "", *, public: str = "") -> None:
        self._conditions[kind] = Condition(status, reason, fitted(kind, self._redact(text), public), self.generation)

    def unset(self, kind: str) -> None:
        self._conditions.pop(kind, None)

    def hold(self, reason: str, message: str) -> None:
        self._hold = self._hold or Condition(False, reason, self._redact(message), self.generation)

    def add_history(self, action: str, versions: Versions, error: str | None, now: float) -> None:
        entry = history_entry(action, versions, error and self._redact(error), now)
        earlier = self.fields.get("history", [])
        self.fields["history"] = [entry.model_dump(by_alias=True, exclude_defaults=True), *earlier][:HISTORY_LENGTH]

    def render(self, stored: Object, now: float) -> Object:
        release = DeployedRevision.model_validate(self.fields.get("release", {})) if self.complete else None
        ready = readiness(self._conditions, self.generation, self._hold, release)
        rows = as_stored(self._conditions, ready, BundleStatus.model_validate(stored), now)
        conditions = [row.model_dump(by_alias=True) for row in rows]
        return {**self.fields, "observedGeneration": self.generation, "conditions": conditions}
