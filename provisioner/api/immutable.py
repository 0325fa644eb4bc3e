"""From the server's complaint about an immutable field to the very values that differ.

The server often names only a whole struct. A live object is full of defaults and of values in the server's own
spelling, so the surest evidence is what differs between the deployed manifest and the new one.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from provisioner.api import drift
from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.refusal import Complaint
from provisioner.api.text import brief

_MOST_NAMED = 3
_LONGEST_VALUE = 80
_Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Difference:
    path: _Path
    old: Any  # None if it is not set.
    new: Any

    @property
    def field(self) -> str:
        return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path).removeprefix(".")


def differences(complaint: Complaint, live: Object, wanted: Object, deployed: Object | None) -> list[Difference]:
    """Those that the complaint is about. There may be none."""
    new = _content(wanted)
    edits = _compare(_content(deployed), new, (), both_ways=True) if deployed else ()
    edited = [Difference(edit.path, old, edit.new) for edit in edits if (old := _at(live, edit.path)) != edit.new]
    unlike_live = list(_compare(live, new, (), both_ways=False))
    # The server's name for a field is at times not the manifest's, as with `spec.clusterIPs[0]`.
    names = [complaint.field, re.sub(r"s\[0\]$", "", complaint.field)]
    for candidates in (edited, unlike_live):
        below = [found for found in candidates if any(_overlaps(found.field, name) for name in names)]
        if fixed := [found for found in below if not _is_excepted(found, complaint, live)]:
            return [found for found in fixed if _is_mentioned(found, complaint)] or fixed
    return []


def describe(ref: Ref, found: Sequence[Difference], redact: Callable[[str], str]) -> str:
    def change(difference: Difference) -> str:
        if ref.kind == "Secret" and difference.path != ("type",):
            return ""
        return f" from {_shown(difference.old, redact)} to {_shown(difference.new, redact)}"

    first, *others = found
    text = f"{first.field} is immutable, and cannot change{change(first)}"
    if ref.kind == "PersistentVolumeClaim" and first.field == "spec.resources.requests.storage":
        text = f"{first.field} cannot change{change(first)}, since a claim can only grow, and only once it is bound"
    text += "".join(f", nor can {other.field}{change(other)}" for other in others[: _MOST_NAMED - 1])
    return text + (f", nor can {len(found) - _MOST_NAMED} more" if found[_MOST_NAMED:] else "")


def _content(manifest: Object) -> Object:
    return {key: value for key, value in drift.as_stored(manifest).items() if key not in ("apiVersion", "kind")}


def _compare(old: Any, new: Any, path: _Path, *, both_ways: bool) -> Iterator[Difference]:
    """Without `both_ways`, what only `old` has is taken for a default."""
    if isinstance(new, dict | None) and isinstance(old, dict | None):
        old, new = old or {}, new or {}
        for key in {**new, **old} if both_ways else new:
            yield from _compare(old.get(key), new.get(key), (*path, key), both_ways=both_ways)
    elif isinstance(new, list) and isinstance(old, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _compare(*pair, (*path, index), both_ways=both_ways)
    elif old != new and (old or new) and (both_ways or new not in (None, "")):
        yield Difference(path, old, new)


def _at(value: Any, path: _Path) -> Any:
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def _is_below(field: str, other: str) -> bool:
    return not other or f"{field}.".lower().startswith((f"{other}.".lower(), f"{other}[".lower()))


def _overlaps(field: str, name: str) -> bool:
    name = re.sub(r"\[([^\]\d][^\]]*)\]", r".\1", name)  # The server writes a map's key in brackets.
    if name == "spec.persistentvolumesource":  # A Go field that is inlined into the spec.
        name = "spec"
    return _is_below(field, name) or _is_below(name, field)


def _is_excepted(found: Difference, complaint: Complaint, live: Object) -> bool:
    if live["kind"] == "PersistentVolumeClaim" and _at(live, ("status", "phase")) != "Bound":
        return False
    field = re.sub(r"\[\d+\]", "[*]", found.field)
    return any(_is_below(field, exception) for exception in complaint.exceptions)


def _is_mentioned(found: Difference, complaint: Complaint) -> bool:
    """A CRD's rule may stand on a whole object, and name the field only in its message."""
    return not complaint.exceptions and str(found.path[-1]) in re.findall(r"\w+", complaint.words)


def _shown(value: Any, redact: Callable[[str], str]) -> str:
    if value is None:
        return "unset"
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        names = [_at(item, ("name",)) or _at(item, ("metadata", "name")) for item in value]
        value = f"[{', '.join(map(str, names))}]" if all(names) else value
    text = value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)
    return brief(redact(text), _LONGEST_VALUE)
