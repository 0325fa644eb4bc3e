"""How a live object differs from its manifest. Only fields that the manifest sets count."""

import base64
import copy
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from provisioner.api.fields import MISSING
from provisioner.api.names import Object

Path = tuple[str, ...]
_BOOKKEEPING = ("managedFields", "resourceVersion", "generation", "creationTimestamp", "uid")


@dataclass(frozen=True)
class Change:
    path: Path
    live: Any
    wanted: Any

    def describe(self) -> str:
        pointer = format_pointer(self.path)
        if self.live is MISSING:
            return f"{pointer} was removed"
        if self.wanted is MISSING:
            return f"{pointer} was added"
        # Other text may be a password that someone set by hand, and that no redactor knows.
        is_image = self.path[-1] == "image" and "containers" in self.path and isinstance(self.wanted, str)
        if not (is_image or all(isinstance(value, int | float) for value in (self.live, self.wanted))):
            return f"{pointer} was changed"
        return f"{pointer} was changed from {json.dumps(self.wanted)} to {json.dumps(self.live)}"


def parse_pointer(pointer: str) -> Path:
    return tuple(key.replace("~1", "/").replace("~0", "~") for key in pointer.split("/")[1:])


def format_pointer(path: Path) -> str:
    return "".join(f"/{key.replace('~', '~0').replace('/', '~1')}" for key in path)


def as_stored(manifest: Object, *, with_nulls: bool = True) -> Object:
    """The part of a manifest that a write can set, under the names that the live object has for it."""
    metadata = {key: value for key, value in manifest["metadata"].items() if key not in (*_BOOKKEEPING, "namespace")}
    for marks in metadata.keys() & {"labels", "annotations"}:  # Helm itself turns their nulls into empty texts.
        metadata[marks] = {key: "" if text is None else text for key, text in (metadata[marks] or {}).items()}
    wanted: Object = {key: value for key, value in manifest.items() if key != "status"} | {"metadata": metadata}
    wanted = copy.deepcopy(wanted) if with_nulls else _without_nulls(wanted)
    if wanted["kind"] == "Secret" and isinstance(plain := wanted.pop("stringData", None), dict):
        encoded = {key: base64.b64encode(str(value or "").encode()).decode() for key, value in plain.items()}
        wanted["data"] = (wanted.get("data") or {}) | encoded
    return wanted


def expectation(manifest: Object, live: Object, ignored: Iterable[Path]) -> Object:
    """The manifest with the live values where it has no say.

    It is kept for programs. The controller uses repair.py, which also heeds the field managers.
    """
    result: Object = _yielding(as_stored(manifest), live, (), set(ignored), fills=True)
    return result


def ignoring(wanted: Any, live: Any, path: Path, ignored: Iterable[Path]) -> Any:
    """The value that stands at `path`, with the live values at the ignored paths below it."""
    return _yielding(wanted, live, path, set(ignored), fills=False)


def suspects_drift(wanted: Any, live: Any) -> bool:
    """A quick look. It may be wrong only one way: `0.5` CPUs is `500m` to the server, which also drops some zeros."""
    if isinstance(wanted, dict):
        below = live if isinstance(live, dict) else {}
        return any(suspects_drift(value, below.get(key)) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(live, list):
        return len(wanted) != len(live) or any(map(suspects_drift, wanted, live))
    return wanted != live and bool(wanted or live or isinstance(wanted, int | float))


def changes(live: Object, restored: Object) -> list[Change]:
    """`restored` is the server's answer to a dry run, so defaults and spellings agree."""

    def comparable(body: Object) -> Object:
        metadata = {key: value for key, value in body["metadata"].items() if key not in _BOOKKEEPING}
        # The server counts a DaemonSet's templates here.
        metadata["annotations"] = {
            key: value
            for key, value in metadata.get("annotations", {}).items()
            if not key.startswith("deprecated.daemonset.")
        }
        return {**body, "metadata": metadata, "status": None}

    return list(_differences(comparable(live), comparable(restored), ()))


def _differences(live: Any, wanted: Any, path: Path) -> Iterator[Change]:
    if isinstance(live, dict) and isinstance(wanted, dict):
        for key in {**wanted, **live}:
            yield from _differences(live.get(key, MISSING), wanted.get(key, MISSING), (*path, key))
    elif isinstance(live, list) and isinstance(wanted, list) and len(live) == len(wanted):
        for index, pair in enumerate(zip(live, wanted, strict=True)):
            yield from _differences(*pair, (*path, str(index)))
    elif live != wanted:
        yield Change(path, live, wanted)


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(part) for key, part in value.items() if part is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _yielding(wanted: Any, live: Any, path: Path, ignored: set[Path], *, fills: bool) -> Any:
    if path in ignored:
        return live
    is_placeholder = wanted is None or wanted == [] or (path[-1:] == ("caBundle",) and wanted in ("", "Cg=="))
    if fills and is_placeholder and live not in (MISSING, None, "", [], {}):
        return live if wanted is not None else MISSING
    if isinstance(wanted, dict):
        below = live if isinstance(live, dict) else {}
        pairs = (
            (key, _yielding(value, below.get(key, MISSING), (*path, key), ignored, fills=fills))
            for key, value in wanted.items()
        )
        return {key: value for key, value in pairs if value is not MISSING}
    if isinstance(wanted, list):
        items = live if isinstance(live, list) else []
        found = (
            _yielding(item, _counterpart(item, index, items), (*path, str(index)), ignored, fills=fills)
            for index, item in enumerate(wanted)
        )
        return [item for item in found if item is not MISSING]
    return wanted


def _counterpart(item: Any, index: int, live: list[Any]) -> Any:
    """By name where names tell the items apart, since a sidecar may have been put in front."""
    if isinstance(item, dict) and "name" in item:
        named = [other for other in live if isinstance(other, dict) and other.get("name") == item["name"]]
        if len(named) <= 1:
            return named[0] if named else MISSING
    return live[index] if index < len(live) else MISSING
