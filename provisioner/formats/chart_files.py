"""What we need from inside a chart and its subcharts: their CRDs, and their values schemas."""

import io
import json
import posixpath
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Any

from provisioner.api import kubeyaml
from provisioner.api.errors import ContentError
from provisioner.api.names import Object
from provisioner.api.values import Layer
from provisioner.formats.plain import objects_in

_MOST_BYTES, _DEEPEST = 100 << 20, 10  # Helm's own limit for an unpacked chart.
_SCHEMA = "values.schema.json"


@dataclass(frozen=True)
class _Chart:
    path: str
    files: dict[str, bytes]
    subcharts: list["_Chart"]

    def walk(self) -> Iterator["_Chart"]:
        yield self
        for each in self.subcharts:
            yield from each.walk()

    def mapping(self, name: str) -> Object:
        return _mapping(self.files.get(name, b""))


def check_schemas(folder: Path) -> None:
    """Helm follows a schema's references, even into the controller's own files."""
    for chart in _read(folder).walk():
        with suppress(ValueError, RecursionError):  # For Helm to report.
            links = list(_links(json.loads(chart.files.get(_SCHEMA, b"{}").decode("utf-8-sig", errors="replace"))))
            inside = {"", *(target for key, target in links if key == "$id")}
            for key, target in links:
                remote = target.lower().startswith(("http://", "https://", "urn:"))
                if target.lower().startswith("file:") or not (remote or target in inside):
                    raise ContentError(
                        f"{chart.path}{_SCHEMA}: {key} points to the file {target[:100]!r}; put that schema inline."
                    )


def definitions(folder: Path, values: Sequence[Layer]) -> list[Object]:
    """The objects in crds/, of the chart and of the subcharts that these values enable."""
    if not _has_definitions(folder):
        return []
    layers = [_mapping(each.text.encode()) for each in reversed(values)]
    found: dict[str, Object] = {}
    for chart in _enabled(_read(folder), layers, None):
        for name, content in sorted(chart.files.items()):
            if name.startswith("crds/") and name.lower().endswith((".yaml", ".yml", ".json")):
                for each in objects_in(chart.path + name, content):
                    found.setdefault(f"{each['kind']} {each['metadata']['name']}", each)
    return list(found.values())


@lru_cache(maxsize=256)
def _has_definitions(folder: Path) -> bool:
    return any(name.startswith("crds/") for chart in _read(folder).walk() for name in chart.files)


def _enabled(chart: _Chart, layers: list[Object], tags: list[Object] | None) -> Iterator[_Chart]:
    """`layers` are this chart's values, the strongest first. As in Helm, a condition wins over tags."""
    yield chart
    layers = [*layers, chart.mapping("values.yaml")]
    tags = tags or layers
    declared = chart.mapping("Chart.yaml").get("dependencies") or chart.mapping("requirements.yaml").get("dependencies")
    for subchart in chart.subcharts:
        name = subchart.mapping("Chart.yaml").get("name")
        for entry in [each for each in declared or [] if isinstance(each, dict) and each.get("name") == name] or [{}]:
            key = str(entry.get("alias") or name)
            known: list[Object] = [*layers, {key: subchart.mapping("values.yaml")}]
            conditions = [
                _switch(known, each.strip().split(".")) for each in str(entry.get("condition") or "").split(",")
            ]
            tagged = {_switch(tags, ["tags", each]) for each in entry.get("tags") or []}
            if next((each for each in conditions if each is not None), True in tagged or False not in tagged):
                own = [
                    {**(each.get(key) or {}), "global": each.get("global")}
                    for each in layers
                    if isinstance(each.get(key) or {}, dict)
                ]
                yield from _enabled(subchart, own, tags)


def _switch(layers: list[Object], path: list[str]) -> bool | None:
    for layer in layers:
        found: Any = layer
        for key in path:
            found = found.get(key) if isinstance(found, dict) else None
        if isinstance(found, bool):
            return found
    return None


def _mapping(content: bytes) -> Object:
    with suppress(ValueError):  # For Helm to report.
        return next((each for each in kubeyaml.load_all(content) if isinstance(each, dict)), {})
    return {}


def _links(value: Any) -> Iterator[tuple[str, str]]:
    for key, each in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        if key in ("$ref", "$dynamicRef", "$recursiveRef", "$schema", "$id") and isinstance(each, str):
            yield str(key), each.partition("#")[0].strip()
        else:
            yield from _links(each)


def _read(folder: Path) -> _Chart:
    budget = _MOST_BYTES

    def unpack(path: str, content: bytes) -> dict[str, bytes]:
        nonlocal budget
        files = {}
        try:
            with tarfile.open(fileobj=io.BytesIO(content), mode="r:gz") as tar:
                for member in tar:
                    if (budget := budget - member.size - 512) < 0:
                        raise ContentError(
                            f"The subcharts unpack to over {_MOST_BYTES >> 20} MiB, which is Helm's limit."
                        )
                    name = posixpath.normpath(member.name.replace("\\", "/").partition("/")[2])
                    if member.isreg() and _matters(name) and (file := tar.extractfile(member)):
                        files[name] = file.read()
        except (tarfile.TarError, OSError, EOFError, zlib.error) as error:
            raise ContentError(f"{path} is not a chart archive: {error}.") from error
        return files

    def build(path: str, files: dict[str, bytes]) -> _Chart:
        if path.count("charts/") > _DEEPEST:
            raise ContentError(f"The subcharts are nested over {_DEEPEST} deep, at {path}.")
        below: dict[str, dict[str, bytes]] = {}
        for name in [each for each in files if each.startswith("charts/")]:
            subchart, _, rest = name.removeprefix("charts/").partition("/")
            content = files.pop(name)
            if not subchart.startswith(("_", ".")) and (rest or subchart.endswith(".tgz")):
                below.setdefault(subchart, {}).update({rest: content} if rest else unpack(path + name, content))
        return _Chart(path, files, [build(f"{path}charts/{name}/", each) for name, each in below.items()])

    names = (str(each.relative_to(folder)) for each in folder.rglob("*") if each.is_file())
    rules = path.read_text(errors="replace").splitlines() if (path := folder / ".helmignore").is_file() else []
    return build(
        "", {name: (folder / name).read_bytes() for name in names if _matters(name) and not _ignored(name, rules)}
    )


def _ignored(name: str, rules: list[str]) -> bool:
    """A rule with a slash is about the whole path, and any other about one of its parts."""
    parts = name.split("/")
    for rule in map(str.strip, rules):
        patterns, candidates = rule.strip("/").split("/"), parts[:-1] if rule.endswith("/") else parts
        if not rule or rule.startswith(("#", "!")):
            continue
        if "/" not in rule.rstrip("/"):
            if any(fnmatchcase(each, patterns[0]) for each in candidates):
                return True
        elif len(patterns) <= len(candidates) and all(map(fnmatchcase, candidates, patterns)):
            return True
    return False


def _matters(name: str) -> bool:
    wanted = ("Chart.yaml", "requirements.yaml", "values.yaml", _SCHEMA, ".tgz")
    return name.endswith(wanted) or "crds" in name.split("/")[:-1]
