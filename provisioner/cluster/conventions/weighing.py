"""Of all that a custom resource says, the one signal that speaks for it."""

from dataclasses import replace
from itertools import islice

from provisioner.api.names import Object
from provisioner.cluster.conventions import conditions, fields, parts
from provisioner.cluster.conventions.signal import Rank, Signal, mapping, number
from provisioner.cluster.conventions.vocabulary import Tone, split

MOST_FIELDS = 200
WELL = Signal(Tone.GOOD, Rank.WHOLE, "")
BEHIND = Signal(Tone.BUSY, Rank.WHOLE, "its controller has not seen the latest spec")
_SWITCHES = {"paused": True, "pause": True, "suspend": True, "suspended": True, "running": False}


def weigh(kind: str, live: Object) -> Signal:
    signals, generation = _signals(kind, live), _generation(live)
    if any(signal.tone is Tone.GOOD and signal.generation == generation for signal in signals):
        heard = [signal for signal in signals if (signal.generation or generation) >= generation]
    else:
        heard = signals
    worst = _worst(heard)
    rest = _switch(live) or next((said for said in heard if said.tone is Tone.RESTING and said.rank >= Rank.PART), None)
    if _is_behind(live, signals) and not _fails_now(worst, live):
        if rest and rest.rank is Rank.READY:  # A paused controller does not look at the spec that paused it.
            return rest
        if worst.tone >= Tone.LACKING:
            return replace(BEHIND, text=f"{BEHIND.text}, and last said: {worst.text}")
        return BEHIND
    if worst.tone is Tone.FAILED and (worst.rank >= Rank.PART or not rest):
        return worst
    if rest:
        return rest
    if worst.tone >= Tone.BUSY and any(signal.is_end for signal in heard):
        return WELL
    if worst.tone is Tone.LACKING:
        return replace(worst, tone=Tone.BUSY if any(signal.is_work for signal in heard) else Tone.FAILED)
    return worst


def is_behind(kind: str, live: Object) -> bool:
    """Whether the status speaks of an older spec."""
    return _is_behind(live, _signals(kind, live))


def _signals(kind: str, live: Object) -> list[Signal]:
    status = live.get("status")
    status = dict(islice(mapping({"status": status} if isinstance(status, str) else status).items(), MOST_FIELDS))
    return [
        *conditions.signals(mapping(live.get("status")).get("conditions"), kind),
        *conditions.signals([status.get("condition")], kind),
        *fields.signals(status, kind),
        *fields.remarks(status),
        *parts.signals(status),
        *fields.counts(mapping(live.get("spec")), status),
    ]


def _worst(signals: list[Signal]) -> Signal:
    """Good news silences the bad news of a lower rank."""
    assurance = max((signal.rank for signal in signals if signal.tone is Tone.GOOD), default=None)
    least = Rank.TRACE if assurance is None else Rank(max(Rank.HINT, assurance - 1))
    troubles = [signal for signal in signals if signal.tone >= Tone.BUSY and signal.rank >= least]
    if troubles:
        return max(troubles, key=lambda signal: (max(signal.tone, Tone.DOWN), _explains(signal), signal.rank))
    for signal in signals:
        if signal.tone is Tone.IMPAIRED or (signal.tone is Tone.FAILED and signal.rank is Rank.PART):
            return replace(signal, tone=Tone.IMPAIRED)
    return WELL


def _explains(signal: Signal) -> bool:
    return ": " in signal.text


def _switch(live: Object) -> Signal | None:
    """What the user has set to make it rest."""
    spec = mapping(live.get("spec"))
    for key, value in _SWITCHES.items():
        if spec.get(key) is value:
            return Signal(Tone.RESTING, Rank.READY, f"it is paused, since spec.{key} is {str(value).lower()}")
    for key, value in mapping(mapping(live.get("metadata")).get("annotations")).items():
        words = [word for word in split(key.rpartition("/")[2]) if word not in ("reconcile", "reconciliation")]
        if words in (["paused"], ["pause"]) and value in ("true", "True", ""):
            return Signal(Tone.RESTING, Rank.READY, f"it is paused by the annotation {key}")
    if number(spec.get("replicas")) == 0:
        return Signal(Tone.RESTING, Rank.PART, "")
    return None


def _generation(live: Object) -> int:
    """0 if it means nothing: without a status subresource, each write of the status makes a new one."""
    metadata = mapping(live.get("metadata"))
    entries = metadata.get("managedFields")
    writers = [
        entry
        for entry in map(mapping, entries if isinstance(entries, list) else [])
        if "f:status" in mapping(entry.get("fieldsV1"))
    ]
    if writers and not any(entry.get("subresource") for entry in writers):
        return 0
    return number(metadata.get("generation")) or 0


def _observed(live: Object) -> int | None:
    """A hash in its place is no number, or one too large to be behind."""
    return number(mapping(live.get("status")).get("observedGeneration"))


def _is_behind(live: Object, signals: list[Signal]) -> bool:
    generation, observed = _generation(live), _observed(live)
    if any(signal.rank is Rank.READY and (signal.generation or generation) < generation for signal in signals):
        return True
    if observed is None:
        observed = max((signal.generation for signal in signals if signal.generation), default=generation)
    return bool(generation) and observed < generation


def _fails_now(worst: Signal, live: Object) -> bool:
    """Some controllers note a generation only once they have succeeded with it."""
    if worst.tone is not Tone.FAILED:
        return False
    if worst.generation:
        return worst.generation >= _generation(live)
    return _generation(live) == 1
