"""The signals of what is nested in a status, such as each parent of a route or each listener of a gateway."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from provisioner.api.names import Object
from provisioner.cluster.conventions import conditions, fields
from provisioner.cluster.conventions.signal import Rank, Signal, mapping
from provisioner.cluster.conventions.vocabulary import Tone, split

MOST_PARTS, DEEPEST = 200, 3
# What is past, what is a copy of something else, and what was found out about other things.
_ELSEWHERE = fields.NOT_NOW | {"conditions", "events", "spec", "config", "template", "provider", "results", "recent"}
_WHOLE = (["health"], ["state"], ["status"], ["phase"])


def signals(status: Object) -> Iterator[Signal]:
    for path, part, depth in islice(_parts(status), MOST_PARTS):
        found = [*_of_conditions(part), *(_of_fields(path, part, depth) if depth < DEEPEST else ())]
        yield from (replace(signal, text=f"{path}: {signal.text}", is_end=False) for signal in found)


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
                    yield path, part, depth
                    if depth < DEEPEST:
                        waiting.append((f"{path}.", part, depth + 1))


def _name(part: Object) -> str:
    references = [mapping(value) for key, value in part.items() if str(key).endswith("Ref")]
    return next((name[:63] for source in (part, *references) if isinstance(name := source.get("name"), str)), "")
