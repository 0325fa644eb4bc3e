"""The signals of a status's plain fields: phases, errors, flags and counts."""

import re
from collections.abc import Iterator

from provisioner.api.names import Object
from provisioner.cluster.conventions.signal import Rank, Signal, mapping, number, quote
from provisioner.cluster.conventions.vocabulary import ENDS, Tone, complains, misses, names_a_lack, split, tone

_STATES = frozenset({"phase", "state", "status", "health"})
_ALSO_STATES = frozenset({"result", "compliant", "condition", "stage", "outcome", "verdict"})
_RESULTS = frozenset({"result", "outcome", "verdict"})
# Words that do not narrow a field down to a part of the object, as in currentState or healthStatus.
_GENERAL = frozenset({"current", "overall", "printable", "display", "summary", "cluster", "app", "observed"})
NOT_NOW = frozenset({"desired", "target", "previous", "prev", "old", "history", "expected", "next", "initial"})
_ERRORS = frozenset({"error", "errors", "err", "errmsg", "errormsg", "failure", "failures", "problems"})
# Values that tell of a fault whatever their field is called, unless it holds a name.
_FAULTS = frozenset({"failed", "faulted", "degraded", "unhealthy", "errored", "crashloopbackoff"})
_NAMES = frozenset({"name", "namespace", "id", "ref", "key", "type", "filter", "selector"})
_TEXTS = frozenset({"message", "messages", "msg", "reason", "details", "detail", "description", "text"})
_MESSAGES = [[*whose, noun] for whose in ([], ["status"], ["state"], ["last"]) for noun in ("message", "msg")]
_NOTHING: tuple[list[str], ...] = (
    [],
    ["none"],
    ["nil"],
    ["null"],
    ["ok"],
    ["false"],
    ["0"],
    ["n", "a"],
    ["no", "error"],
    ["no", "errors"],
)
_FLAGS = frozenset({"ready", "healthy", "available", "synced", "valid", "pass", "passed", "success", "succeeded"})
_EXPLANATIONS = ("reason", "message", "description", "details", "error", "errorMessage")
_SETTINGS = frozenset({"on", "ignore", "ignored", "allow", "allowed", "max"})  # As in onError.
# Each count of what is ready, with the names for how many there should be.
_COUNTS = {
    "readyReplicas": ("desiredReplicas", "replicas"),
    "availableReplicas": ("desiredReplicas", "replicas"),
    "numberReady": ("desiredNumberScheduled",),
    "readyInstances": ("instances",),
    "readyMembers": ("members",),
    "availableNodes": ("expectedNodes", "count"),
    "ready": ("desired", "replicas", "size", "total"),
}
_FRACTION = re.compile(r"(\d{1,9}) ?/ ?(\d{1,9})")


def signals(status: Object, kind: str) -> Iterator[Signal]:
    own = _GENERAL | set(split(kind))
    for key, value in status.items():
        words = split(key)
        if not words or NOT_NOW.intersection(words):
            continue
        core = {word for word in words if word not in own} or {words[-1]}
        if words[0] == "failed" and isinstance(value, list) and value:
            yield Signal(Tone.FAILED, Rank.TRACE, quote(f"{key} lists {len(value)}", mapping(value[0])))
        elif _ERRORS.intersection(words):
            yield from _error(key, value, words)
        elif key == "readyToUse" or (len(core) == 1 and core <= _FLAGS):
            yield from _flag(key, value, status)
        elif isinstance(value, str) and words[-1] in _STATES | _ALSO_STATES:
            yield _state(key, value, status, is_whole=core <= _STATES)
        elif isinstance(value, str) and value.lower() in _FAULTS and not (_NAMES | _SETTINGS).intersection(words):
            yield Signal(Tone.FAILED, Rank.TRACE, quote(f"{key} is {value}", status, *_EXPLANATIONS))
        elif value is True and len(core) == 1 and tone(key) in (Tone.FAILED, Tone.RESTING):
            yield Signal(tone(key), Rank.PART, quote(f"{key} is true", status, *_EXPLANATIONS))
        elif value is True and words[0] not in _SETTINGS and tone(key) is Tone.LACKING:
            yield Signal(Tone.LACKING, Rank.HINT, quote(f"{key} is true", status, *_EXPLANATIONS))
    if any(split(status.get(key)) == ["error"] for key in ("level", "severity")):
        text = quote("an error", {**status, **mapping(status.get("type"))}, "code", "name", "message")
        if text != "an error":  # A bare level is that of a log.
            yield Signal(Tone.FAILED, Rank.HINT, text)


def remarks(status: Object) -> Iterator[Signal]:
    """What it says in prose."""
    if any(_is_blocked(status.get(key)) for key in _STATES):
        return
    keys = [key for key in status if split(key) in _MESSAGES]
    messages, text = [status[key] for key in keys], quote("it says", status, "reason", *keys)
    if any(map(complains, messages)) or tone(status.get("reason")) is Tone.FAILED:
        yield Signal(Tone.FAILED, Rank.HINT, text)
    elif any(map(misses, messages)) or names_a_lack(status.get("reason")):
        is_at_work = any(tone(status.get(key)) is Tone.BUSY for key in _STATES)
        yield Signal(Tone.BUSY if is_at_work else Tone.LACKING, Rank.HINT, text)


def counts(spec: Object, status: Object) -> Iterator[Signal]:
    """A count that is absent may be zero, or one that this kind does not have, so it says nothing."""
    for key, value in status.items():
        if isinstance(value, str) and {"ready", "replicas"}.intersection(split(key)):
            yield from _fraction(key, value)
    for key, totals in _COUNTS.items():
        if (ready := number(status.get(key))) is not None:
            stated = (number(part.get(total)) for total in totals for part in (spec, status))
            if ready < (wanted := next((count for count in stated if count is not None), 0)):
                yield Signal(Tone.BUSY, Rank.PART, f"{ready} of {wanted} replicas are ready")
            return
    if absent := number(status.get("unavailableReplicas")):
        yield Signal(Tone.BUSY, Rank.PART, f"{absent} of its replicas {'is' if absent == 1 else 'are'} unavailable")
    yield from _other_counts(status)


def _other_counts(status: Object) -> Iterator[Signal]:
    """Such as readyWorkers beside desiredWorkers. What is available may only be what is not in use."""
    numbers = {frozenset(split(key)): key for key, value in status.items() if number(value) is not None}
    for words, key in numbers.items():
        if "ready" in words and (things := words - {"ready"}):
            names = (things | whole for whole in ({"desired"}, {"expected"}, {"total"}, set()))
            total = next((numbers[name] for name in names if name in numbers), key)
            if int(status[key]) < int(status[total]):
                yield Signal(Tone.BUSY, Rank.HINT, f"{key} is {status[key]}, and {total} is {status[total]}")


def _state(key: str, value: str, status: Object, *, is_whole: bool) -> Signal:
    meaning = Tone.BUSY if _is_blocked(value) else tone(value)
    text = quote(f"{key} is {value}", status, f"{key}Reason", f"{key}Message", *_EXPLANATIONS)
    if meaning in (Tone.DOWN, Tone.NEUTRAL) and complains(status.get("message")):
        meaning = Tone.FAILED
    elif meaning is Tone.NEUTRAL and is_whole and "not" in split(value)[1:]:  # A sentence in place of a phase.
        meaning = Tone.DOWN
    if key in _RESULTS and _has_ended(status) and split(value) in (["fail"], ["failed"], ["failure"], ["error"]):
        return Signal(Tone.FAILED, Rank.WHOLE, text)  # Unlike a finding about others, such as NonCompliant.
    if not is_whole:
        if meaning in (Tone.FAILED, Tone.GOOD):
            return Signal(meaning, Rank.HINT, text)
        is_stated = meaning in (Tone.BUSY, Tone.DOWN) and split(value) != ["unknown"]
        return Signal(meaning if is_stated else Tone.NEUTRAL, Rank.TRACE, text)
    if split(value) == ["red"] and tone(status.get("phase")) is Tone.BUSY:
        meaning = Tone.BUSY
    # An object that is ready may be scaling, or taking a backup.
    rank = Rank.PART if meaning in (Tone.BUSY, Tone.DOWN) else Rank.WHOLE
    return Signal(meaning, rank, text, is_end=key == "phase" and value.lower() in ENDS)


def _is_blocked(state: object) -> bool:
    """What it says next is what it waits for, however much that sounds like a failure."""
    return isinstance(state, str) and state.partition(":")[0].lower() == "blocked"


def _has_ended(status: Object) -> bool:
    return any(ENDS.intersection(split(status.get(key))) for key in _STATES)


def _flag(key: str, value: object, status: Object) -> Iterator[Signal]:
    said = str(value).lower() if isinstance(value, str | bool) else ""
    if said == "true":
        yield Signal(Tone.GOOD, Rank.WHOLE, f"{key} is true")
    elif said == "false":
        is_failure = key == "valid" or complains(status.get("message")) or tone(status.get("reason")) is Tone.FAILED
        text = quote(f"{key} is false", status, *_EXPLANATIONS)
        yield Signal(Tone.FAILED if is_failure else Tone.DOWN, Rank.PART, text)


def _error(key: str, value: object, words: list[str]) -> Iterator[Signal]:
    """A count of errors, or the time of one, does not say that one stands now."""
    if words[-1] not in _ERRORS | _TEXTS or words[0] in _SETTINGS:
        return
    first = value[0] if isinstance(value, list) and value else value
    said = first if isinstance(first, dict) else {"message": first}
    text = quote(key, said, "reason", "message", "description", "error")
    if text != key and split(text.removeprefix(key)) not in _NOTHING:
        is_lasting = words[0] == "failure" and words[-1] in _TEXTS
        yield Signal(Tone.FAILED, Rank.PART if is_lasting else Rank.TRACE if "last" in words else Rank.HINT, text)


def _fraction(key: str, value: str) -> Iterator[Signal]:
    if (found := _FRACTION.fullmatch(value)) and int(found[1]) < int(found[2]):
        yield Signal(Tone.BUSY, Rank.PART, f"{key} is {value}")
