"""What a person probably meant by a key that the chart does not know."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches
from typing import Any, NamedTuple

from provisioner.formats.keys.place import Place
from provisioner.formats.keys.tree import KeyPath, Known

_LONGEST = 64
_MOST_SUGGESTED = 3
_EVERYWHERE = ("enabled", "create", "name", "type")
_SHORTEST_FOR_ONE_SLIP, _SHORTEST_FOR_TWO = 4, 10


def misspelt(name: str, candidates: Iterable[str]) -> str | None:
    """The candidate that differs only in case, in separators or by a slip of the fingers. Numbering is no slip."""
    typed, digits = _folded(name), re.findall(r"\d+", name)
    best: tuple[int, str] | None = None
    for candidate in candidates if len(name) <= _LONGEST else ():
        meant = _folded(candidate)
        length = max(len(typed), len(meant))
        may_slip = length >= _SHORTEST_FOR_ONE_SLIP or (length > 2 and sorted(typed) == sorted(meant))
        allowed = may_slip + (length >= _SHORTEST_FOR_TWO)
        slips = next((count for count in range(allowed + 1) if _is_within(typed, meant, count)), None)
        if slips is not None and (not best or slips < best[0]) and re.findall(r"\d+", candidate) == digits:
            best = slips, candidate
    return best[1] if best else None


def undotted(name: str, place: Place) -> KeyPath | None:
    """The path that `a.b` would be to `helm --set`, if the chart knows it."""
    steps, path = name.split("."), list[str]()
    if len(steps) == 1 or not all(steps):
        return None
    for step in steps:
        if path and (place.is_free or not place.names()):
            return (*path, *steps[len(path) :])
        known = step if place.child(step) else misspelt(step, place.names())
        if not known or not (below := place.child(known)):
            return None
        place = below
        path.append(known)
    return tuple(path)


def run_together(name: str, place: Place) -> KeyPath | None:
    """Such as `image.tag` for `imageTag`."""
    typed = _folded(name)
    for outer in place.names():
        if typed.startswith(_folded(outer)) and (below := place.child(outer)):
            for inner in below.names():
                if _folded(outer + inner) == typed:
                    return outer, inner
    return None


class Elsewhere(NamedTuple):
    paths: list[KeyPath]
    is_likely: bool  # More so than a key with a similar name in the same place.


def elsewhere(path: KeyPath, value: Any, known: Known, place: Place) -> Elsewhere:
    """The same key at another depth or under another parent. Those with the most of this path and these keys win."""
    name, inner = _folded(path[-1]), value.keys() if isinstance(value, dict) else set()
    parents = set(map(_folded, path[:-1]))
    ranked = []
    for other, node in known.walk():
        place.effort.spend()
        if other != path and _folded(other[-1]) == name:
            its_parents = set(map(_folded, other[:-1]))
            foreign, distance = len(parents - its_parents), len(parents ^ its_parents)
            ranked.append(((not inner & node.children.keys(), distance, foreign, not node.is_declared), other))
    if not ranked:
        return Elsewhere([], False)
    best = min(ranked)[0]
    shares_no_key, distance, foreign, _ = best
    winners = sorted(other for rank, other in ranked if rank == best)
    # A name that stands under many parents says nothing of which one was meant.
    is_vague = name in _EVERYWHERE or (len(ranked) > 1 and (len(winners) > _MOST_SUGGESTED or distance > 2))
    if foreign and is_vague:
        return Elsewhere([], False)
    return Elsewhere(winners[:_MOST_SUGGESTED], distance <= 1 or not shares_no_key)


def similar(name: str, candidates: list[str]) -> str | None:
    """A looser match, such as `replicaCount` for `replicas`."""
    typed = _folded(name[:_LONGEST])
    by_folded = {_folded(candidate): candidate for candidate in reversed(candidates) if len(candidate) <= _LONGEST}
    close = get_close_matches(typed, by_folded, 1, 0.75) or sorted(
        (meant for meant in by_folded if _share_a_stem(typed, meant)),
        key=lambda meant: -SequenceMatcher(None, typed, meant).ratio(),
    )
    return by_folded[close[0]] if close else None


def _share_a_stem(typed: str, meant: str) -> bool:
    shorter, longer = sorted((typed, meant), key=len)
    stem = max(_common_start(typed, meant), len(shorter) if longer.endswith(shorter) else 0)
    return stem >= max(_SHORTEST_FOR_ONE_SLIP, len(shorter) - 1)


def _common_start(typed: str, meant: str) -> int:
    pairs = enumerate(zip(typed, meant, strict=False))
    return next((index for index, (left, right) in pairs if left != right), min(len(typed), len(meant)))


def _folded(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "").strip()


def _is_within(typed: str, meant: str, slips: int) -> bool:
    """A slip adds, drops or changes a letter, or swaps two."""
    if typed == meant or not slips or abs(len(typed) - len(meant)) > slips:
        return typed == meant
    start = _common_start(typed, meant)
    typed, meant = typed[start:], meant[start:]
    rests = [(typed[1:], meant), (typed, meant[1:]), (typed[1:], meant[1:])]
    if typed[:2] == meant[1::-1]:
        rests.append((typed[2:], meant[2:]))
    return any(_is_within(*rest, slips - 1) for rest in rests)
