"""One warning for each values key that the chart does not know. In doubt there is none."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

from provisioner.api import kubeyaml
from provisioner.api.errors import ContentError
from provisioner.api.names import Object
from provisioner.api.text import keep_head, one_line, printable
from provisioner.api.values import Layer
from provisioner.formats import chart_files
from provisioner.formats.keys import anchors, nearest, survey
from provisioner.formats.keys.place import Place
from provisioner.formats.keys.syntax import Unreadable
from provisioner.formats.keys.tree import Effort, KeyPath, Known, TooMuchWork
from provisioner.formats.mappings import merged

MOST_LINES = 10
_LONGEST_PATH = 160
_STEPS_PER_COMPARISON = 20
_GIVING_UP = (TooMuchWork, Unreadable, RecursionError, ContentError)


@dataclass(frozen=True)
class _Stray:
    layer: str
    path: KeyPath
    value: Any
    parent: Place


def warnings(folder: Path, packaged: bool, layers: Sequence[Layer]) -> list[str]:
    """They name keys, and never a value. `folder` must be named after its content."""
    given = [(layer, values) for layer in layers if (values := merged([layer]))]
    if not given:
        return []
    with _turn(folder):
        known = _known_keys(folder, packaged)
    if not known:
        return []
    effort = Effort()
    with suppress(*_GIVING_UP):
        strays = _strays(given, known, effort)
        if strays and (templates := [text for _, values in given for text in survey.templates_in(values)]):
            # These may read more keys. They can be secret, so that survey is not kept.
            known = survey.known_keys(chart_files.with_templates(folder, packaged), templates)
            strays = _strays(given, known, effort)
        lines = [_line(stray, known) for stray in strays[:MOST_LINES]]
        if rest := strays[MOST_LINES:]:
            lines.append(f"spec.config: ... and {len(rest)} more")
        return lines
    return []


@lru_cache(maxsize=64)
def _turn(folder: Path) -> Lock:
    """Many bundles may install one chart at once, and only the first is to survey it."""
    return Lock()


@lru_cache(maxsize=4)
def _known_keys(folder: Path, packaged: bool) -> Known | None:
    with suppress(*_GIVING_UP):
        return survey.known_keys(chart_files.with_templates(folder, packaged), ())
    return None


def _strays(given: list[tuple[Layer, Object]], known: Known, effort: Effort) -> list[_Stray]:
    found: list[_Stray] = []
    texts = {text for _, values in given for text in kubeyaml.texts(values)}
    for layer, values in given:
        found = [stray for stray in found if not _removes(values, stray.path)]
        strays = list(_search(layer.title, values, (), Place.top(known, effort), texts))
        holders = anchors.holders(layer.text, effort) if strays else set()
        for count, stray in enumerate(strays):
            name = stray.path[-1]
            may_hold_anchors = stray.path in holders or anchors.is_customary(name)
            if not may_hold_anchors and layer.text.startswith("{") and len(stray.path) == 1 and count < 2 * MOST_LINES:
                may_hold_anchors = anchors.is_copied(stray.value, values, effort) and not _meant(stray, known)
            if not may_hold_anchors or (name[:1].isalpha() and nearest.misspelt(name, stray.parent.names())):
                found.append(stray)
    return found


def _search(layer: str, value: Any, path: KeyPath, place: Place, texts: set[str]) -> Iterator[_Stray]:
    if place.is_free or not place.nodes:
        return
    if isinstance(value, list):
        items = place.computed()
        for index, item in enumerate(value):
            place.effort.spend()
            yield from _search(layer, item, (*path, f"[{index}]"), items, texts)
    for name, inner in value.items() if isinstance(value, dict) else ():
        place.effort.spend()
        if below := place.child(name):
            yield from _search(layer, inner, (*path, name), below, texts)
        elif _is_null(inner):
            continue
        elif _is_closed(place, path) or (name not in texts and _is_near_miss(name, value, place)):
            yield _Stray(layer, (*path, name), inner, place)
        else:
            yield from _search(layer, inner, (*path, name), place.computed(), texts)


def _is_closed(place: Place, path: KeyPath) -> bool:
    return not place.is_open and (not path or any(node.children for node in place.nodes))


def _is_near_miss(name: str, siblings: Object, place: Place) -> bool:
    meant = nearest.misspelt(name, place.names(only_read=True))
    return meant not in siblings if meant else nearest.undotted(name, place) is not None


def _is_null(value: Any) -> bool:
    return value is None or (isinstance(value, dict) and bool(value) and all(map(_is_null, value.values())))


def _removes(values: Any, path: KeyPath) -> bool:
    """Whether a later layer takes the key away again."""
    for name in path:
        if not isinstance(values, dict):
            return True
        if name not in values:
            return False
        values = values[name]
    return values is None


def _line(stray: _Stray, known: Known) -> str:
    advice = _meant(stray, known) or "remove it, or look for its name in the chart's values.yaml."
    return f"{stray.layer}: the chart does not know the key {_spelt(stray.path)}; {advice}"


def _meant(stray: _Stray, known: Known) -> str | None:
    *parents, name = stray.path
    place, names = stray.parent, stray.parent.names()
    if steps := nearest.undotted(name, place):
        return f"did you mean {_spelt((*parents, *steps))} as nested keys? A dot in a key does not nest."
    if sibling := nearest.misspelt(name, names):
        return f"did you mean {_spelt((*parents, sibling))}?"
    others = nearest.elsewhere(stray.path, stray.value, known, place)
    if not others.is_likely:
        if steps := nearest.run_together(name, place):
            return f"did you mean {_spelt((*parents, *steps))}?"
        inner = list(stray.value) if isinstance(stray.value, dict) else []
        if inner and set(inner) <= set(names) and inner != ["enabled"]:
            return f"did you mean {_spelt((*parents, inner[0]))}, without {_spelt((name,))} above it?"
        place.effort.spend(_STEPS_PER_COMPARISON * len(names))
        if sibling := nearest.similar(name, names):
            return f"did you mean {_spelt((*parents, sibling))}?"
    return f"did you mean {' or '.join(map(_spelt, others.paths))}?" if others.paths else None


def _spelt(path: KeyPath) -> str:
    text = "".join(name if name.startswith("[") else f'."{name}"' if "." in name else f".{name}" for name in path)
    return f"`{keep_head(one_line(printable(text.removeprefix('.'))), _LONGEST_PATH)}`"
