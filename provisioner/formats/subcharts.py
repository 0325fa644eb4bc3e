"""Which subcharts the values enable. This follows Helm's own steps, so that aliases, tags and globals agree."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from provisioner.api import kubeyaml, yaml_limits
from provisioner.api.errors import SourceError
from provisioner.api.names import Object
from provisioner.api.semver import Range
from provisioner.api.yaml_limits import Budget
from provisioner.formats import metadata
from provisioner.formats.mappings import as_mapping, overlay
from provisioner.formats.metadata import Dependency, Metadata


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
    def of(cls, path: str, files: dict[str, bytes], subcharts: list["Chart"], budget: Budget | None = None) -> "Chart":
        """Raises ContentError if a file is over a limit. Its other faults are for Helm to report."""
        documents: dict[str, Any] = {}
        for name in (*metadata.FILES, "values.yaml"):
            load = kubeyaml.load_as_written if name in metadata.FILES else kubeyaml.load_all
            with suppress(ValueError), yaml_limits.naming(path + name):
                documents[name] = load(files[name], budget) if name in files else None
        own = Metadata.of(*map(documents.get, metadata.FILES))
        defaults = reduce(overlay, map(as_mapping, documents.get("values.yaml") or ()), as_mapping(None))
        return cls(path, files, own.name, own.version, defaults, own.dependencies, subcharts)

    def meets(self, wanted: Dependency) -> bool:
        with suppress(SourceError):  # To Helm, a range that is missing or not valid allows nothing.
            return self.name == wanted.name and bool(wanted.version) and Range(wanted.version).allows(self.version)
        return False

    def walk(self) -> Iterator["Chart"]:
        yield self
        for subchart in self.subcharts:
            yield from subchart.walk()


def enabled(chart: Chart, values: Object, path: str = "") -> Iterator[Chart]:
    """The chart and its enabled subcharts. `values` are the top chart's, and `path` leads to this one's in them."""
    if not chart.dependencies:
        yield from chart.walk()
        return
    yield chart
    subcharts = [sub for sub in chart.subcharts if not any(map(sub.meets, chart.dependencies))]
    for wanted in chart.dependencies:
        if found := next((sub for sub in chart.subcharts if sub.meets(wanted)), None):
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
            found = as_mapping(found).get(key)
        if isinstance(found, bool):
            return found
    tags = [as_mapping(values.get("tags")).get(tag) for tag in dependency.tags]
    return any(tag is True for tag in tags) or not any(tag is False for tag in tags)


def _with_defaults(chart: Chart, given: Object) -> Object:
    removed = {key for key in chart.defaults if key in given and given[key] is None}
    values = {key: value for key, value in overlay(chart.defaults, given).items() if key not in removed}
    for subchart in chart.subcharts:
        own = overlay(as_mapping(values.get(subchart.name)), {"global": as_mapping(values.get("global"))})
        values[subchart.name] = _with_defaults(subchart, own)
    return values
