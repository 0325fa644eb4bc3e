"""Which subcharts the values enable. This follows Helm's own steps, so that aliases, tags and globals agree."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import yaml

from provisioner.api import kubeyaml
from provisioner.api.errors import SourceError
from provisioner.api.names import Object
from provisioner.api.semver import Range

MANIFESTS = ("Chart.yaml", "requirements.yaml")


@dataclass(frozen=True)
class Dependency:
    name: str
    version: str
    repository: str
    alias: str
    condition: str
    tags: tuple[str, ...]

    def is_met_by(self, chart: "Chart") -> bool:
        with suppress(SourceError):  # To Helm, a range that is missing or not valid allows nothing.
            return chart.name == self.name and bool(self.version) and Range(self.version).allows(chart.version)
        return False


@dataclass(frozen=True)
class Chart:
    path: str  # Inside the top chart, ending with a slash.
    files: dict[str, bytes]
    name: str
    version: str
    defaults: Object
    dependencies: list[Dependency]
    subcharts: list["Chart"]

    @classmethod
    def of(cls, path: str, files: dict[str, bytes], subcharts: list["Chart"]) -> "Chart":
        return cls(path, files, *identity(files), merged([files.get("values.yaml", b"")]), declared(files), subcharts)

    def walk(self) -> Iterator["Chart"]:
        yield self
        for subchart in self.subcharts:
            yield from subchart.walk()


def identity(files: Mapping[str, bytes]) -> tuple[str, str]:
    metadata = _as_written(files.get("Chart.yaml", b""))
    return str(metadata.get("name", "")), str(metadata.get("version", ""))


def declared(files: Mapping[str, bytes]) -> list[Dependency]:
    metadata = {key: value for name in MANIFESTS for key, value in _as_written(files.get(name, b"")).items()}
    return [
        Dependency(
            **{key: str(entry.get(key, "")) for key in ("name", "version", "repository", "alias", "condition")},
            tags=tuple(map(str, entry.get("tags", ()))),
        )
        for entry in metadata.get("dependencies", ())
        if isinstance(entry, dict)
    ]


def merged(files: Sequence[bytes]) -> Object:
    """Values files as one. A later file or document wins."""
    values: Object = {}
    for content in files:
        with suppress(ValueError):  # For Helm to report.
            for document in kubeyaml.load_all(content):
                values = _overlay(values, _table(document))
    return values


def enabled(chart: Chart, values: Object, path: str = "") -> Iterator[Chart]:
    """The chart and its enabled subcharts. `values` are the top chart's, and `path` leads to this one's in them."""
    if not chart.dependencies:
        yield from chart.walk()
        return
    yield chart
    subcharts = [sub for sub in chart.subcharts if not any(wanted.is_met_by(sub) for wanted in chart.dependencies)]
    for wanted in chart.dependencies:
        if found := next(filter(wanted.is_met_by, chart.subcharts), None):
            subcharts.append(replace(found, name=wanted.alias or wanted.name))
    values = _with_defaults(replace(chart, subcharts=subcharts), values)
    disabled = {wanted.alias or wanted.name for wanted in chart.dependencies if not _is_on(wanted, values, path)}
    for subchart in subcharts:
        if subchart.name not in disabled:
            yield from enabled(subchart, values, f"{path}{subchart.name}.")


def _is_on(dependency: Dependency, values: Object, path: str) -> bool:
    """The first condition that is a boolean decides. Without one, any true tag wins over the false ones."""
    for condition in dependency.condition.strip().split(","):
        found: Any = values
        for key in (path + condition).split("."):
            found = _table(found).get(key)
        if isinstance(found, bool):
            return found
    tags = [_table(values.get("tags")).get(tag) for tag in dependency.tags]
    return any(tag is True for tag in tags) or not any(tag is False for tag in tags)


def _with_defaults(chart: Chart, given: Object) -> Object:
    removed = {key for key in chart.defaults if key in given and given[key] is None}
    values = {key: value for key, value in _overlay(chart.defaults, given).items() if key not in removed}
    for subchart in chart.subcharts:
        own = _overlay(_table(values.get(subchart.name)), {"global": _table(values.get("global"))})
        values[subchart.name] = _with_defaults(subchart, own)
    return values


def _overlay(below: Object, above: Object) -> Object:
    return below | {
        key: _overlay(_table(below.get(key)), value) if isinstance(value, dict) else value
        for key, value in above.items()
    }


def _table(value: Any) -> Object:
    return value if isinstance(value, dict) else {}


def _as_written(content: bytes) -> Object:
    """Without conversions, so that the version 1.10 stays as it is."""
    with suppress(yaml.YAMLError, RecursionError):  # For Helm to report.
        return _table(next(yaml.load_all(content, yaml.CBaseLoader), None))
    return {}
