"""A BundleDeployment's status while a reconcile builds it. All text passes the redactor on its way in."""

from dataclasses import dataclass, replace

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
_TEXT = {True: "True", False: "False", None: "Unknown"}
_TRUTH = {text: truth for truth, text in _TEXT.items()}


@dataclass(frozen=True)
class Condition:
    status: bool | None
    reason: str
    message: str
    generation: int


class Status:
    def __init__(self, stored: Object, generation: int, redact: Redactor) -> None:
        self.generation = generation
        self.fields = {key: value for key, value in stored.items() if key != "conditions"}
        self._redact = redact
        self._conditions = read_conditions(stored)
        self._verdict: Condition | None = None
        self.complete = False  # Until every step has run, one of them may still hold Ready back.

    def get(self, kind: str) -> Condition | None:
        return self._conditions.get(kind)

    def current(self, kind: str) -> Condition | None:
        """The condition, if it speaks of this generation."""
        condition = self.get(kind)
        return condition if condition and condition.generation == self.generation else None

    def is_true(self, kind: str) -> bool:
        condition = self.current(kind)
        return bool(condition and condition.status)

    def set(self, kind: str, status: bool | None, reason: str, text: str = "", *, public: str = "") -> None:
        """`public` follows the text unredacted and uncut. It is for names and versions, which a Secret may repeat."""
        keep = keep_tail if kind == HELM_LOG else keep_head
        message = keep(self._redact(text), MESSAGE_LIMIT - len(public.encode())) + public
        self._conditions[kind] = Condition(status, reason, message, self.generation)

    def unset(self, kind: str) -> None:
        self._conditions.pop(kind, None)

    def hold(self, reason: str, message: str) -> None:
        """Make Ready false for a reason that no other condition gives. The first such reason stands."""
        self._verdict = self._verdict or Condition(False, reason, self._redact(message), self.generation)

    def add_history(self, action: str, versions: Versions, error: str | None, now: float) -> None:
        entry: Object = {"time": timestamp(now), "action": action, **versions.fields()}
        entry["result"] = "Succeeded" if error is None else "Failed"
        if error:
            entry["message"] = keep_head(one_line(self._redact(error)), 256)
        self.fields["history"] = [entry, *self.fields.get("history", [])][:HISTORY_LENGTH]

    def render(self, stored: Object, now: float) -> Object:
        """The status to write. It equals `stored` when nothing has changed."""
        conditions = {**self._conditions, READY: self._ready()}
        for kind in (RECONCILING, STALLED):
            conditions.pop(kind, None)
        ready = conditions[READY]
        if not ready.status and ready.reason != "Suspended":
            conditions[RECONCILING if ready.reason in IN_PROGRESS else STALLED] = replace(ready, status=True)
        for kind in conditions.keys() & {HELM_LOG, RELEASE_NOTES}:  # They hold until an action replaces them.
            conditions[kind] = replace(conditions[kind], generation=self.generation)

        before = {(each["type"], each["status"]): each["lastTransitionTime"] for each in stored.get("conditions", [])}
        rows = [
            {
                "type": kind,
                "status": _TEXT[each.status],
                "reason": each.reason,
                "message": each.message,
                "observedGeneration": each.generation,
                "lastTransitionTime": before.get((kind, _TEXT[each.status])) or timestamp(now),
            }
            for kind in (*_ORDER, *(kind for kind in conditions if kind not in _ORDER))
            if (each := conditions.get(kind))
        ]
        return {**self.fields, "observedGeneration": self.generation, "conditions": rows}

    def _ready(self) -> Condition:
        # A source that goes down does not make an installed bundle unready.
        steps = (HEALTHY,) if self.is_true(INSTALLED) else (UNPACKED, HAS_VALID_BUNDLE, INSTALLED)
        installed = self.current(INSTALLED)
        if installed and installed.reason.startswith("Uninstall"):
            steps = (INSTALLED,)
        failing = self._verdict or next((each for each in map(self.current, steps) if each and not each.status), None)
        if failing:
            return replace(failing, message=keep_head(failing.message.partition("\n")[0], LINE_LIMIT))
        if not (self.complete and self.is_true(INSTALLED) and self.is_true(HEALTHY)):
            return Condition(None, "Progressing", "The controller is working on this generation", self.generation)
        release = self.fields["release"]
        message = f"{release['chart']} {release['chartVersion']} is installed and healthy"
        return Condition(True, "Ready", message, self.generation)


def read_conditions(status: Object) -> dict[str, Condition]:
    return {
        each["type"]: Condition(
            _TRUTH[each["status"]], each["reason"], each["message"], each.get("observedGeneration", 0)
        )
        for each in status.get("conditions", [])
    }


def false_since(status: Object, kind: str) -> float | None:
    for each in status.get("conditions", []):
        if (each["type"], each["status"]) == (kind, "False"):
            return epoch(each["lastTransitionTime"])
    return None
