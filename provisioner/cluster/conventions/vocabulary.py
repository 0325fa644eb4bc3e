"""What the words of a reason, a phase or a message mean, in any case and spelling."""

import re
from enum import IntEnum

LONGEST_PHRASE = 300


class Tone(IntEnum):
    """A higher one is more worth telling."""

    NEUTRAL = 0
    GOOD = 1
    IMPAIRED = 2  # It works, with a reservation.
    RESTING = 3  # Paused, switched off or waiting for a person.
    BUSY = 4
    DOWN = 5  # Not ready, and it does not say whether that will pass.
    LACKING = 6  # Something is missing, which is a failure unless it is being made.
    FAILED = 7


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


FAILED = _set("""
    fail fails failed failing failure failures err error errors errored erroneous exception fatal panic crash crashed
    crashing crashloop backoff oom oomkilled invalid malformed illegal bad wrong incorrect misconfigured
    misconfiguration corrupt corrupted broken fault faulted faulty degraded unhealthy critical stalled stuck terminal
    unrecoverable irrecoverable rejected refused denied declined forbidden unauthorized unauthorised unauthenticated
    unsupported incompatible mismatch mismatched conflict conflicts conflicted conflicting duplicate timeout timedout
    exceeded exhausted insufficient expired revoked aborted unable cannot unreachable unschedulable unresolvable
    unsatisfiable unprocessable inaccessible infeasible noncompliant violation violated orphan orphaned lost dead
    unsuccessful evicted problem problems cancelled canceled irreconcilable inconsistent
""")
GOOD = _set("""
    ready available healthy ok okay good green success successful successfully succeeded succeed complete completed
    done finished running active online up operational normal stable synced sync synchronized reconciled applied
    deployed installed created provisioned configured initialized initialised established bound connected reachable
    accepted admitted approved programmed resolved valid validated verified issued compliant passed serving started
    scheduled registered attached published released updated uptodate loaded satisfied expected live
    authenticated authorized
""")
BUSY = _set("""
    pending progressing progress inprogress processing reconciling creating provisioning initializing initialising
    initialization init starting restarting installing deploying updating upgrading downgrading applying configuring
    preparing setting bootstrapping building issuing requesting requested scaling resizing expanding rolling migrating
    restoring recovering importing cloning pulling unpacking connecting joining syncing waiting wait awaiting queued
    scheduling validating verifying finalizing finalising promoting replacing modifying deleting terminating stopping
    uninstalling draining pausing resuming switchover failover submitted launching allocating blocked
""")
RESTING = _set("""
    paused suspended hibernated hibernating hibernation stopped halted disabled inactive idle standby sleeping skipped
    ignored unmanaged superseded
""")
DOWN = _set("""
    unavailable unready unknown offline down disconnected unbound unresolved unsynced outofsync incomplete partially
    unsynchronized
""")
ENDS = _set("succeeded successful success complete completed finished done")
NEGATIONS = _set("not no non never without")
_LACKING = _set("missing notfound absent nonexistent")
_IMPAIRED = _set("warn warning warnings yellow")
# What "not" makes of them. Of any other good word it makes DOWN.
_REFUSALS = _set("valid accepted admitted allowed permitted authorized supported compliant compatible reachable")
_WANTS = _set("found exist exists such matching")
_NEEDS = _set("required needed enabled applicable requested used managed")
# Phrases whose words mislead one by one.
_IDIOMS = {
    "timed out": "timeout",
    "time out": "timeout",
    "back off": "backoff",
    "could not": "cannot",
    "can not": "cannot",
    "can t": "cannot",
    "couldn t": "cannot",
    "doesn t": "not",
    "up to date": "uptodate",
    "out of sync": "outofsync",
    "out of date": "outofsync",
    "failing over": "failover",
    "fail over": "failover",
    "scaled to zero": "idle",
    "scaled down": "idle",
    "shut down": "stopped",
    "powered off": "stopped",
    "no traffic": "idle",
    "first consumer": "idle",
    "user action": "idle",
    "requires approval": "idle",
    "for approval": "idle",
    "awaiting approval": "idle",
    "pending approval": "idle",
    "out of memory": "oom",
    "failure domain": "zone",
    "failure domains": "zones",
    "dead letter": "deadletter",
    "already exists": "conflict",
    "backing up": "processing",
}
_IDIOM = re.compile(rf"\b(?:{'|'.join(_IDIOMS)})\b")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
# Prose mentions errors and timeouts in passing, so it takes a plain statement.
_COMPLAINT = re.compile(
    r"(?<!\bno )(?<!\b0 )(?<!\bnot )(?<!\bwithout )(?<!\bfrom )(?<![\w/.-])"
    r"(failed|failure|error|unable to|cannot|can't|could not|couldn't|invalid|forbidden|denied|refused|exceeded"
    r"|rejected|unauthorized|unsupported|malformed|insufficient|timed out|i/o timeout"
    r"|not (?:supported|allowed|permitted|authorized|valid))"
    r"(?![\w/-]|: 0\b)",
    re.IGNORECASE,
)
_ABSENCE = re.compile(r"\b(not found|does not exist|doesn't exist|no such)\b", re.IGNORECASE)


def split(phrase: object) -> list[str]:
    """The words of CamelCase, snake_case, UPPER CASE or a sentence, in lower case."""
    text = " ".join(_WORD.findall(phrase[:LONGEST_PHRASE])).lower() if isinstance(phrase, str) else ""
    return _IDIOM.sub(lambda idiom: _IDIOMS[idiom[0]], text).split()


def tone(phrase: object) -> Tone:
    """Of a reason or a phase."""
    words = split(phrase)
    tones = {_tone_of(word, words[max(0, at - 2) : at]) for at, word in enumerate(words)}
    if Tone.FAILED in tones or words == ["red"]:
        return Tone.FAILED
    for stronger in (Tone.RESTING, Tone.BUSY):  # "WaitingForMissingSecret" waits, and "NotReadyPaused" rests.
        if stronger in tones:
            return stronger
    return Tone.BUSY if words == ["new"] else max(tones, default=Tone.NEUTRAL)


def complains(message: object) -> bool:
    """Whether a free text tells of a failure."""
    if not isinstance(message, str) or split(message)[:1] in (["waiting"], ["awaiting"]):
        return False
    return bool(_COMPLAINT.search(message[:LONGEST_PHRASE]))


def misses(message: object) -> bool:
    """Whether a free text says that something is not there."""
    if not isinstance(message, str) or {"waiting", "awaiting", "yet"}.intersection(split(message)):
        return False
    return bool(_ABSENCE.search(message[:LONGEST_PHRASE]))


def names_a_lack(reason: object) -> bool:
    """As SecretNotFound does. NoChangesFound may well be a relief."""
    return tone(reason) is Tone.LACKING and split(reason)[0] != "no"


def opens_with_failure(message: object) -> bool:
    return isinstance(message, str) and bool(_COMPLAINT.match(message))


def _tone_of(word: str, before: list[str]) -> Tone:
    if NEGATIONS.intersection(before):
        if word in FAILED or word in _IMPAIRED:
            return Tone.GOOD if before[-1] in NEGATIONS or before[0] == "no" else Tone.FAILED
        for words, meaning in ((_REFUSALS, Tone.FAILED), (_WANTS, Tone.LACKING), (_NEEDS, Tone.RESTING)):
            if word in words:
                is_relief = FAILED.intersection(before)  # "NoErrorsFound"
                return Tone.GOOD if is_relief else meaning
        return Tone.DOWN if word in GOOD else Tone.NEUTRAL
    return _TONES.get(word, Tone.NEUTRAL)


_TONES = {
    word: meaning
    for words, meaning in (
        (GOOD, Tone.GOOD),
        (_IMPAIRED, Tone.IMPAIRED),
        (RESTING, Tone.RESTING),
        (BUSY, Tone.BUSY),
        (DOWN, Tone.DOWN),
        (_LACKING, Tone.LACKING),
        (FAILED, Tone.FAILED),
    )
    for word in words
}
