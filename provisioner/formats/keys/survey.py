"""Gathers the keys that a chart and its subcharts know: from their values, schemas, dependencies and templates."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from provisioner.api import kubeyaml
from provisioner.formats import metadata
from provisioner.formats.keys import schema, syntax
from provisioner.formats.keys.shapes import Usage
from provisioner.formats.keys.tracer import Tracer
from provisioner.formats.keys.tree import EVERY, Effort, KeyPath, Known
from provisioner.formats.subcharts import Chart

_BYTES_PER_STEP = 100
_STEPS_PER_CHART = 100
_MENTION = re.compile(rb"\.Values\.(\w+(?:\.\w+){0,20})")
_NOT_EMBEDDED = ("templates/", "crds/", "values.yaml", "values.schema.json", "README")


def known_keys(top: Chart, given_templates: Iterable[str]) -> Known:
    """Raises Unreadable if a template is, and TooMuchWork."""
    known = Known(effort := Effort())
    charts = list(_placed(top, (), effort))
    for path, chart in charts:
        _declare_chart(known, path, chart)
    # People give one set of globals and tags to many charts.
    known.at("global").is_doubtful = known.at("tags").is_doubtful = True

    tracer = Tracer(Usage(known, {path: path[-1] if path else chart.name for path, chart in charts}))
    templates: dict[bytes, syntax.Template] = {}  # Many subcharts carry the same library.
    embedded = dict.fromkeys(given_templates)
    for chart in top.walk():
        embedded |= dict.fromkeys(templates_in(chart.defaults))
        for name, content in chart.files.items():
            if name.startswith("templates/"):
                if content not in templates:
                    templates[content] = syntax.parse(content.decode(errors="replace"), effort.spend)
                    for helper, body in templates[content].helpers.items():
                        tracer.define(helper, body)
                tracer.define(f"{chart.name}/{name}", templates[content].body)
            elif b"{{" in content and not name.startswith(_NOT_EMBEDDED):
                embedded[content.decode(errors="replace")] = None
    for path, chart in charts:
        for name, content in chart.files.items():
            effort.spend()
            if name.startswith("templates/") and not name.rpartition("/")[2].startswith("_"):
                tracer.render(templates[content].body, path)
    tracer.render_embedded(embedded)
    return known


def templates_in(values: Any) -> Iterator[str]:
    """The keys and texts that `tpl` could expand."""
    if isinstance(values, dict | list):
        for inner in [*values, *values.values()] if isinstance(values, dict) else values:
            yield from templates_in(inner)
    elif isinstance(values, str) and "{{" in values:
        yield values


def _placed(chart: Chart, path: KeyPath, effort: Effort) -> Iterator[tuple[KeyPath, Chart]]:
    """Each chart with the path of its values, once for each alias. One that is switched off still knows its keys."""
    effort.spend(_STEPS_PER_CHART + len(chart.subcharts) * len(chart.dependencies))
    yield path, chart
    for subchart in chart.subcharts:
        wanted = [dependency for dependency in chart.dependencies if dependency.name == subchart.name]
        names = [dependency.alias or dependency.name for dependency in wanted]
        for name in dict.fromkeys(names if any(map(subchart.meets, wanted)) else [*names, subchart.name]):
            yield from _placed(subchart, (*path, name), effort)


def _declare_chart(known: Known, path: KeyPath, chart: Chart) -> None:
    own, effort = known.at(*path), known.effort
    own.is_chart = True
    _declare_defaults(own, chart.defaults)
    with suppress(KeyError, ValueError):
        content = chart.files["values.schema.json"]
        effort.spend(len(content) // _BYTES_PER_STEP)
        schema.declare(own, json.loads(content))
    for name, content in chart.files.items():  # This also finds what a helper names that nothing calls.
        effort.spend(1 + len(content) // _BYTES_PER_STEP)
        for mention in _MENTION.finditer(content) if name.startswith("templates/") else ():
            own.at(*mention[1].decode().split("."))
    if path:  # Globals flow down into every subchart.
        known.at("global").share(own.at("global"))
        own.at("global").share(known.at("global"))
    present = {subchart.name for subchart in chart.subcharts}
    for dependency in chart.dependencies:
        own.at(dependency.alias or dependency.name).is_free |= dependency.name not in present
        for condition in filter(None, map(str.strip, dependency.condition.split(","))):
            own.at(*condition.split(".")).is_read = True
        for tag in dependency.tags:
            known.at("tags", tag).is_read = True
    for source, target in _imports(chart, effort):
        own.at(*target).share(own.at(*source))
        own.at(*source).share(own.at(*target))


def _declare_defaults(node: Known, value: Any) -> None:
    node.effort.spend()
    if isinstance(value, dict):
        for name, inner in value.items():
            child = node.at(name)
            child.is_declared = True
            child.is_doubtful |= inner is None or inner == {}
            _declare_defaults(child, inner)
    elif isinstance(value, list):
        for item in value:
            _declare_defaults(node.at(EVERY), item)


def _imports(chart: Chart, effort: Effort) -> Iterator[tuple[list[str], list[str]]]:
    """Where `import-values` copies from and to."""
    for file in metadata.FILES:
        with suppress(KeyError, TypeError, ValueError, AttributeError):  # For Helm to report.
            effort.spend(len(chart.files[file]) // 10)
            for dependency in kubeyaml.load_as_written(chart.files[file])["dependencies"]:
                name = dependency.get("alias") or dependency["name"]
                for entry in dependency.get("import-values") or ():
                    paths = (f"exports.{entry}", "") if isinstance(entry, str) else (entry["child"], entry["parent"])
                    source, target = ([step for step in text.split(".") if step] for text in paths)
                    yield [str(name), *source], target
