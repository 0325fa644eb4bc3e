"""The signals of what is nested in a status, such as each parent of a route or each listener of a gateway."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from provisioner.api.names import Object
from provisioner.cluster.conventions import conditions, fields
from provisioner.cluster.conventions.signal import Rank, Signal, mapping
from provisioner.cluster.conventions.vocabulary import Tone, split

MOST_PARTS, DEEPEST = 200, 3
MOST_ENTRIES = 2000  # Of all parts together, since they are read on the event loop.
# What is past, what is a copy of something else, and what was found out about other things.
_ELSEWHERE = fields.NOT_NOW | {"conditions", "events", "spec", "config", "template", "provider", "results", "recent"}
_WHOLE = (["health"], ["state"], ["status"], ["phase"])


def signals(status: Object) -> Iterator[Signal]:
    latest = _head(conditions.last_untyped(status.get("conditions")))
    for signal in (*fields.signals(latest, ""), *fields.remarks(latest)):
        yield replace(signal, rank=min(signal.rank, Rank.HINT), text=f"conditions: {signal.text}", is_end=False)
    read = 0
    for path, part, depth in islice(chain(_other_conditions(status), _parts(status)), MOST_PARTS):
        found = [*_of_conditions(part), *(_of_fields(path, part, depth) if depth < DEEPEST else ())]
        yield from (replace(signal, text=f"{path}: {signal.text}", is_end=False) for signal in found)
        listed = part.get("conditions")
        if (read := read + len(part) + (len(listed) if isinstance(listed, list | dict) else 0)) > MOST_ENTRIES:
            return


def _other_conditions(status: Object) -> Iterator[tuple[str, Object, int]]:
    """Such as memberConditions."""
    for key, listed in status.items():
        words = split(key)
        if words[1:] and words[-1] == "conditions" and not _ELSEWHERE.intersection(words[:-1]):
            yield key[:63], {"conditions": listed}, 1


def _of_conditions(part: Object) -> Iterator[Signal]:
    stated = list(conditions.signals(part.get("conditions"), ""))
    is_ready = any(signal.tone is Tone.GOOD and signal.rank is Rank.READY for signal in stated)
    for signal in stated:
        if signal.tone is Tone.GOOD or (signal.tone >= Tone.BUSY and not is_ready):
            is_firm = signal.tone >= Tone.LACKING and signal.rank >= Rank.PART
            yield replace(signal, rank=Rank.PART if is_firm else Rank.HINT)


def _of_fields(path: str, part: Object, depth: int) -> Iterator[Signal]:
    is_single = depth == 1 and "[" not in path
    for signal in fields.signals(part, ""):
        if split(path) in _WHOLE:  # Such as health.status.
            yield signal
        elif signal.tone in (Tone.FAILED, Tone.IMPAIRED):
            is_health = is_single and signal.text.startswith("health is")
            yield replace(signal, rank=Rank.WHOLE if is_health else min(signal.rank, Rank.HINT))
        elif is_single and signal.tone in (Tone.GOOD, Tone.BUSY):
            yield replace(signal, rank=Rank.TRACE)
    if split(path) in _WHOLE:
        yield from fields.remarks(part)
    if is_single:
        yield from (replace(signal, rank=Rank.HINT) for signal in fields.counts({}, part))


def _parts(status: Object) -> Iterator[tuple[str, Object, int]]:
    """The shallowest first."""
    waiting = deque([("", status, 1)])
    while waiting:
        above, parent, depth = waiting.popleft()
        for key, value in islice(parent.items(), MOST_PARTS):
            if not isinstance(value, dict | list) or _ELSEWHERE.intersection(split(key)):
                continue
            for position, part in enumerate(value[:MOST_PARTS] if isinstance(value, list) else [value]):
                if isinstance(part, dict):
                    path = above + str(key)[:63] + (f"[{_name(part) or position}]" if isinstance(value, list) else "")
                    yield path, _head(part), depth
                    if depth < DEEPEST:
                        waiting.append((f"{path}.", part, depth + 1))


def _name(part: Object) -> str:
    references = [mapping(value) for key, value in part.items() if str(key).endswith("Ref")]
    return next((name[:63] for source in (part, *references) if isinstance(name := source.get("name"), str)), "")


def _head(part: Object) -> Object:
    return dict(islice(part.items(), MOST_PARTS))
