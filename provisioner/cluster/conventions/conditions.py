"""The signals of a list of conditions. The words of a type tell its polarity, and how much it speaks for."""

from collections.abc import Iterator
from itertools import islice

from provisioner.api.names import Object
from provisioner.cluster.conventions import vocabulary
from provisioner.cluster.conventions.signal import Rank, Signal, number, quote
from provisioner.cluster.conventions.vocabulary import ENDS, Tone, complains, opens_with_failure, split, tone

MOST_CONDITIONS = 100
# Words that do not narrow a type down to a part of the object, as in ReconcileError or ResourceSynced.
_GENERAL = frozenset(
    {"reconcile", "reconciliation", "resource", "resources", "spec", "app", "cluster", "condition"}
    | {"is", "has", "occurred", "not"}
)
_SERVICE = frozenset({"ready", "available", "healthy"})
_RULINGS = frozenset({"accepted", "admitted", "valid", "validated", "resolved", "compliant", "succeeded"})
_SUMMARIES = _SERVICE | ENDS | _RULINGS | {"synced", "reconciled", "programmed", "installed", "deployed", "applied"}
_ACTIVITIES = frozenset({"progressing", "reconciling"})
# False is an ordinary value for these, as for a scaler that is not Active.
_OPTIONAL = frozenset({"active", "running", "started", "scheduled", "updated", "expected", "up", "live", "stable"})
_OFFERS = frozenset({"update", "updates", "upgrade", "upgrades", "version"})  # As in UpdateAvailable.
_ADVICE = frozenset({"warning", "warnings", "deprecated", "deprecation", "upgradeable", "upgradable"})
_HARDSHIPS = frozenset({"pressure", "fallback", "drifted"})
_PAUSES = frozenset({"paused", "suspended", "hibernated"})
_REVERSALS = vocabulary.NEGATIONS | {"failed", "failure", "unable", "cannot", "partially"}
_MEMBERS = frozenset({"replicas", "pods", "members", "instances"})
_OTHER_KEYS = {"name": "type", "state": "status"}
_TIMES = ("lastTransitionTime", "lastUpdateTime")


def signals(listed: object, kind: str) -> Iterator[Signal]:
    own = split(kind)
    for condition in _current(listed):
        words = split(condition["type"].rpartition("/")[2].rpartition(".")[2])
        if words[: len(own)] == own and words[len(own) :]:  # As in ToyReady. The kind's name may sound like a fault.
            words = ["resource", *words[len(own) :]] if own else words
        core = [word for word in words if word not in _GENERAL]
        if not words or _ADVICE.intersection(words):
            continue
        status = _status(condition)
        meaning, rank = _read(condition, status, words, core[0] if len(core) == 1 else "")
        claim = condition["type"] + (
            f" is {condition['status']}" if isinstance(condition.get("status"), str | bool) else ""
        )
        is_work = (
            meaning is Tone.BUSY
            and status == "true"
            and tone(" ".join(words)) is Tone.BUSY
            and not {"retry", "retrying"}.intersection(split(condition.get("reason")))
        )
        generation = number(condition.get("observedGeneration")) or None
        yield Signal(meaning, rank, quote(claim, condition), generation, is_work)


def last_untyped(listed: object) -> Object:
    """Conditions without a type are a log of states."""
    entries = _entries(listed)
    if any("type" in entry for entry in entries) or not entries:
        return {}
    return max(reversed(entries), key=_time) if all(map(_time, entries)) else entries[-1]


def _entries(listed: object) -> list[Object]:
    """In the usual shape, from a list or a map by type."""
    if isinstance(listed, dict):
        by_type = islice(listed.items(), MOST_CONDITIONS)
        listed = [{"type": name, **entry} for name, entry in by_type if isinstance(entry, dict)]
    return [
        {usual: entry[other] for other, usual in _OTHER_KEYS.items() if other in entry} | entry
        for entry in (listed[-MOST_CONDITIONS:] if isinstance(listed, list) else [])
        if isinstance(entry, dict)
    ]


def _current(listed: object) -> list[Object]:
    """Some operators only append, so that the list is a history whose last entry is the state."""
    entries = [entry for entry in _entries(listed) if isinstance(entry.get("type"), str)]
    by_time = sorted(entries, key=_time) if all(map(_time, entries)) else entries
    latest = list({entry["type"]: entry for entry in by_time}.values())
    if len(latest) == len(entries) and any(_status(entry) != "true" for entry in entries):
        return entries
    well_since = max((_time(entry) for entry in latest if _is_arrival(entry)), default="")
    return [entry for entry in latest if not ("" < _time(entry) < well_since and _is_stage(entry))]


def _is_arrival(condition: Object) -> bool:
    words = split(condition["type"])
    return _status(condition) == "true" and len(words) == 1 and words[0] in {*_SERVICE, *ENDS, "running"}


def _is_stage(condition: Object) -> bool:
    """Whether a later success leaves it behind. An object can be degraded and available at once."""
    is_lasting = {"degraded", "stalled"}.intersection(split(condition["type"]))
    return _status(condition) == "true" and tone(condition["type"]) >= Tone.RESTING and not is_lasting


def _time(condition: Object) -> str:
    return max((time for key in _TIMES if isinstance(time := condition.get(key), str)), default="")


def _status(condition: Object) -> str:
    """Where conditions have no status, one is listed only while it holds."""
    status = condition.get("status", "true")
    return str(status).lower() if isinstance(status, str | bool) else ""


def _read(condition: Object, status: str, words: list[str], sole: str) -> tuple[Tone, Rank]:
    """`sole` is the type's word if it has only one that matters."""
    named, cause = _named(words), _cause(condition)
    if words[-1] in vocabulary.RESTING:
        is_whole = sole or words[-1] in _PAUSES  # Unlike BackupDisabled.
        return Tone.RESTING if status == "true" and named is Tone.RESTING and is_whole else Tone.NEUTRAL, Rank.WHOLE
    if named >= Tone.DOWN or (_HARDSHIPS.intersection(words) and words[0] not in vocabulary.NEGATIONS):
        if status == "true":
            return _of_fault(named, cause, condition), _rank(sole)
        return Tone.GOOD if status == "false" else Tone.NEUTRAL, Rank.TRACE
    if named is Tone.NEUTRAL and status == "true" and complains(condition.get("message")):
        return Tone.FAILED, Rank.HINT
    if named is Tone.BUSY and words[-1] not in _SUMMARIES:
        meaning, rank = _of_activity(status, cause, sole)
    else:
        meaning, rank = _of_virtue(condition, status, cause, words, sole)
    if meaning is Tone.NEUTRAL and status == "false" and cause is Tone.LACKING and _is_held_up(condition, words):
        return cause, Rank.HINT
    return meaning, rank


def _is_held_up(condition: Object, words: list[str]) -> bool:
    """Whether a type that may well be false is so because something is missing."""
    reason = condition.get("reason")
    return vocabulary.names_a_lack(reason) and not _OFFERS.intersection([*words, *split(reason)])


def _named(words: list[str]) -> Tone:
    """The last word decides in a type such as ConflictResolved, but not in NotReady or FailedToSync."""
    if words[-1] in vocabulary.GOOD and not _REVERSALS.intersection(words):
        return Tone.GOOD
    return tone(" ".join(words))


def _rank(sole: str) -> Rank:
    return Rank.WHOLE if sole else Rank.PART


def _cause(condition: Object) -> Tone:
    """What the severity, the reason and the message make of a condition that is not as it should be."""
    severity, reason = split(condition.get("severity")), tone(condition.get("reason"))
    if severity in (["error"], ["critical"]):
        return Tone.FAILED
    if severity == ["info"]:
        return Tone.RESTING if reason is Tone.RESTING else Tone.BUSY
    if reason is Tone.RESTING or (reason is Tone.BUSY and not opens_with_failure(condition.get("message"))):
        return reason
    if complains(condition.get("message")):
        return Tone.FAILED
    return max(reason, Tone.LACKING) if vocabulary.misses(condition.get("message")) else reason


def _of_fault(named: Tone, cause: Tone, condition: Object) -> Tone:
    """A type such as Failed or NotReady that is true."""
    if split(condition.get("severity")) == ["info"]:
        return Tone.NEUTRAL
    if named < Tone.DOWN:
        return Tone.IMPAIRED
    if named is Tone.DOWN or "degraded" in split(condition["type"]):  # Both are also said during a start.
        return cause if cause in (Tone.BUSY, Tone.RESTING) else max(named, cause)
    return named


def _of_activity(status: str, cause: Tone, sole: str) -> tuple[Tone, Rank]:
    """A type such as Progressing. It may stay true after the work, with a reason that says so."""
    is_general = sole in _ACTIVITIES
    if cause is Tone.FAILED:
        return cause, Rank.WHOLE if is_general else Rank.PART
    if cause is Tone.RESTING and (is_general or status == "true"):
        return cause, Rank.WHOLE
    if status != "true" or (cause is Tone.GOOD and sole != "reconciling"):
        return Tone.NEUTRAL, Rank.HINT
    if sole == "reconciling" or (is_general and cause is Tone.BUSY):
        return Tone.BUSY, Rank.WHOLE
    return Tone.BUSY, Rank.PART if is_general else Rank.HINT


def _of_virtue(condition: Object, status: str, cause: Tone, words: list[str], sole: str) -> tuple[Tone, Rank]:
    """A type such as Ready, or one whose words say nothing."""
    is_summary = sole in _SUMMARIES
    is_last_word = words == ["ready"] or (sole in ENDS and len(words) == 1)
    rank = Rank.READY if is_last_word else Rank.WHOLE if is_summary else Rank.PART
    if status == "true":
        if sole in ENDS and tone(condition.get("reason")) is Tone.FAILED:
            return Tone.FAILED, rank
        return Tone.GOOD, rank if is_summary else Rank.HINT
    if status not in ("false", "unknown", ""):  # Such as Available: Degraded.
        said = tone(status)
        if status == "degraded" or (said is Tone.NEUTRAL and sole in _SERVICE):
            said = max(cause, Tone.DOWN)
        return said, rank if is_summary or said is not Tone.GOOD else Rank.HINT
    if not is_summary and split(condition.get("severity")) == ["info"]:
        return Tone.NEUTRAL, rank
    if cause is Tone.RESTING:
        return cause if is_summary else Tone.NEUTRAL, rank
    if status != "false":
        is_failure = tone(condition.get("reason")) is Tone.FAILED
        if is_failure:
            return Tone.FAILED, rank if sole in _SERVICE or sole == "succeeded" else Rank.HINT
        if sole in _SERVICE or sole == "succeeded":
            return Tone.BUSY, rank if sole in ("ready", "succeeded") else Rank.PART
        is_awaited = is_summary or cause is Tone.BUSY
        return Tone.BUSY if _is_needed(words) else Tone.NEUTRAL, Rank.HINT if is_awaited else Rank.TRACE
    if cause is Tone.FAILED:
        is_ability = words[-1].endswith("able") and not _is_needed(words)  # A sound object need not be Migratable.
        return cause, Rank.HINT if is_ability else rank
    if not _is_needed(words):
        return Tone.NEUTRAL, rank
    if cause is not Tone.BUSY and (sole in _RULINGS or words == ["resolved", "refs"]):
        return Tone.FAILED, rank  # These are false only once the operator has decided.
    meaning = cause if cause in (Tone.BUSY, Tone.LACKING) else Tone.DOWN
    if sole in _SERVICE:
        return meaning, rank
    if sole in ENDS and meaning is not Tone.LACKING:
        return meaning, Rank.HINT
    is_vital = is_summary or words[-1] == "healthy" or _MEMBERS.intersection(words)
    return meaning, Rank.PART if is_vital or meaning is Tone.LACKING else Rank.HINT


def _is_needed(words: list[str]) -> bool:
    """Whether a sound object has a condition of this type true."""
    if words[-1] == "available" and _OFFERS.intersection(words):
        return False
    return any(word in vocabulary.GOOD and word not in _OPTIONAL for word in words)
