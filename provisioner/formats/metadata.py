"""What a chart says of itself and its dependencies, in Chart.yaml, requirements.yaml and their lock files.

A file that is missing or not valid reads as empty. Loading the chart says what is wrong with it.
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from provisioner.api import kubeyaml
from provisioner.api.names import Object
from provisioner.formats.mappings import as_mapping

FILES = ("Chart.yaml", "requirements.yaml")


@dataclass(frozen=True, repr=False)  # A repository's address may hold a password.
class Dependency:
    name: str
    version: str
    repository: str
    alias: str = ""
    condition: str = ""
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Metadata:
    name: str
    version: str
    dependencies: list[Dependency]
    declared_in: str  # The file that lists the dependencies.

    @classmethod
    def of(cls, chart: Any, requirements: Any = None) -> "Metadata":
        """From the two parsed files. Helm reads requirements.yaml over Chart.yaml, so its list wins if it has one."""
        chart, requirements = as_mapping(chart), as_mapping(requirements)
        listing, file = (requirements, FILES[1]) if "dependencies" in requirements else (chart, FILES[0])
        return cls(_text(chart.get("name")), _text(chart.get("version")), _dependencies(listing), file)


def read(folder: Path) -> Metadata:
    return Metadata.of(*(_read(folder / name) for name in FILES))


def parse(chart_yaml: bytes) -> Metadata:
    return Metadata.of(_parse(chart_yaml))


def locked(lock_file: Path) -> list[Dependency]:
    return _dependencies(_read(lock_file))


def _read(path: Path) -> Object:
    with suppress(OSError, ValueError):  # The path may come from a file:// address, and hold anything.
        return _parse(path.read_bytes())
    return {}


def _parse(content: bytes) -> Object:
    with suppress(ValueError):
        return as_mapping(kubeyaml.load_as_written(content))
    return {}


def _dependencies(document: Object) -> list[Dependency]:
    return [
        Dependency(
            **{key: _text(entry.get(key)) for key in ("name", "version", "repository", "alias", "condition")},
            tags=tuple(map(_text, _list(entry.get("tags")))),
        )
        for entry in _list(document.get("dependencies"))
        if isinstance(entry, dict)
    ]


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""
