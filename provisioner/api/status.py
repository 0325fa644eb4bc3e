"""The conditions of a BundleDeployment. `kubectl bundle --help` imports this, so it must not import pydantic."""

from dataclasses import dataclass

from provisioner.api.names import Object
from provisioner.api.redaction import Redactor
from provisioner.api.release import Versions
from provisioner.api.text import epoch, keep_head, keep_tail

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
WARNING = "Warning"
READY = "Ready"
RECONCILING = "Reconciling"
STALLED = "Stalled"

ROLLED_BACK = "RolledBack"  # The reason while a user's rollback holds.
AWAITING_APPROVAL = "AwaitingApproval"
STILL_IN_USE = "StillInUse"
AT_REST = ("Suspended", ROLLED_BACK)  # Not ready by a user's choice, so neither at work nor stalled.

NOT_INSTALLED = "This spec is not installed; see Ready"  # How the workloads fare may follow, after a full stop.

IN_PROGRESS = frozenset(
    {"UnpackPending", "Unpacking", "Installing", "Upgrading", "Uninstalling", "Progressing"}
    | {"DependencyNotReady", "DependentsRemain", "GateNotMet", AWAITING_APPROVAL, STILL_IN_USE}
)
TRUTH: dict[str, bool | None] = {"True": True, "False": False, "Unknown": None}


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


def awaiting_source(plan_id: str) -> str:
    """The message of `Ready`, in place of a request that has been answered."""
    return f"The plan {plan_id} is approved, and goes ahead once its source has been fetched"


def read_conditions(status: Object) -> dict[str, Condition]:
    return {
        row["type"]: Condition(TRUTH[row["status"]], row["reason"], row["message"], row.get("observedGeneration", 0))
        for row in status.get("conditions", [])
    }


def false_since(status: Object, kind: str) -> float | None:
    """When the condition turned false. It is kept for programs, and the controller does not use it."""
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
        from provisioner.api.readiness import history_entry

        entry = history_entry(action, versions, error and self._redact(error), now)
        earlier = self.fields.get("history", [])
        self.fields["history"] = [entry.model_dump(by_alias=True, exclude_defaults=True), *earlier][:HISTORY_LENGTH]

    def render(self, stored: Object, now: float) -> Object:
        from provisioner.api.bundle_status import BundleStatus, DeployedRevision
        from provisioner.api.readiness import as_stored, readiness

        release = DeployedRevision.model_validate(self.fields.get("release", {})) if self.complete else None
        ready = readiness(self._conditions, self.generation, self._hold, release)
        rows = as_stored(self._conditions, ready, BundleStatus.model_validate(stored), now)
        conditions = [row.model_dump(by_alias=True) for row in rows]
        return {**self.fields, "observedGeneration": self.generation, "conditions": conditions}
