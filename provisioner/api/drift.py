"""How a live object differs from its manifest. Only fields that the manifest sets count."""

import base64
import copy
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from provisioner.api.names import Object

Path = tuple[str, ...]
_MISSING: Any = object()
_BOOKKEEPING = ("managedFields", "resourceVersion", "generation", "creationTimestamp", "uid")


@dataclass(frozen=True)
class Change:
    path: Path
    live: Any
    wanted: Any

    def describe(self) -> str:
        pointer = "".join(f"/{each.replace('~', '~0').replace('/', '~1')}" for each in self.path)
        if self.live is _MISSING:
            return f"{pointer} was removed"
        # Other text may be a password that someone set by hand, and that no redactor knows.
        is_image = self.path[-1] == "image" and "containers" in self.path and isinstance(self.wanted, str)
        if not (is_image or all(isinstance(each, int | float) for each in (self.live, self.wanted))):
            return f"{pointer} was changed"
        return f"{pointer} was changed from {json.dumps(self.wanted)} to {json.dumps(self.live)}"


def parse_pointer(pointer: str) -> Path:
    return tuple(each.replace("~1", "/").replace("~0", "~") for each in pointer.split("/")[1:])


def expectation(manifest: Object, live: Object, ignored: Iterable[Path]) -> Object:
    """The manifest as it can be applied to this object: where it has no say, with the live values."""
    wanted = copy.deepcopy({key: value for key, value in manifest.items() if key != "status"})
    wanted["metadata"] = {
        key: value for key, value in wanted["metadata"].items() if key not in (*_BOOKKEEPING, "namespace")
    }
    if wanted["kind"] == "Secret" and isinstance(plain := wanted.pop("stringData", None), dict):
        encoded = {key: base64.b64encode(str(value or "").encode()).decode() for key, value in plain.items()}
        wanted["data"] = (wanted.get("data") or {}) | encoded
    result: Object = _yielding(wanted, live, (), set(ignored))
    return result


def suspects_drift(wanted: Any, live: Any) -> bool:
    """A quick look. It may be wrong only one way: `0.5` CPUs is `500m` to the server."""
    if isinstance(wanted, dict):
        return any(
            suspects_drift(each, live.get(key) if isinstance(live, dict) else None) for key, each in wanted.items()
        )
    if isinstance(wanted, list) and isinstance(live, list):
        return len(wanted) != len(live) or any(map(suspects_drift, wanted, live))
    return wanted != live and bool(wanted or live)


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
            yield from _differences(live.get(key, _MISSING), wanted.get(key, _MISSING), (*path, key))
    elif isinstance(live, list) and isinstance(wanted, list) and len(live) == len(wanted):
        for index, pair in enumerate(zip(live, wanted, strict=True)):
            yield from _differences(*pair, (*path, str(index)))
    elif live != wanted:
        yield Change(path, live, wanted)


def _yielding(wanted: Any, live: Any, path: Path, ignored: set[Path]) -> Any:
    # A chart leaves these empty for a controller to fill: an aggregated role's rules, a webhook's authority.
    placeholder = wanted is None or wanted == [] or (path[-1:] == ("caBundle",) and wanted in ("", "Cg=="))
    if path in ignored:
        return live
    if placeholder and live not in (_MISSING, None, "", [], {}):
        return live if wanted is not None else _MISSING
    if isinstance(wanted, dict):
        below = live if isinstance(live, dict) else {}
        pairs = (
            (key, _yielding(each, below.get(key, _MISSING), (*path, key), ignored)) for key, each in wanted.items()
        )
        return {key: each for key, each in pairs if each is not _MISSING}
    if isinstance(wanted, list):
        items = live if isinstance(live, list) else []
        found = (
            _yielding(each, _counterpart(each, index, items), (*path, str(index)), ignored)
            for index, each in enumerate(wanted)
        )
        return [each for each in found if each is not _MISSING]
    return wanted


def _counterpart(item: Any, index: int, live: list[Any]) -> Any:
    """By name where names tell the items apart, since a sidecar may have been put in front."""
    if isinstance(item, dict) and "name" in item:
        named = [each for each in live if isinstance(each, dict) and each.get("name") == item["name"]]
        if len(named) <= 1:
            return named[0] if named else _MISSING
    return live[index] if index < len(live) else _MISSING
