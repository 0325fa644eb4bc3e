"""Reads which dependencies a chart declares but does not hold, and where each comes from."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from provisioner.api import semver
from provisioner.api.errors import SourceError
from provisioner.formats import chart, metadata
from provisioner.formats.metadata import Dependency as Dependency
from provisioner.formats.source_files import joined
from provisioner.sources import archive
from provisioner.sources.limits import MIB, Limits

_MOST = 256
_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,199}", re.ASCII)


@dataclass
class Plan:
    """What to add. Each list pairs a place in the new tree with what goes there."""

    copies: list[tuple[str, Path]] = field(default_factory=list)  # A chart's folder.
    downloads: list[tuple[str, Dependency]] = field(default_factory=list)  # Into this charts folder.


def plan(root: Path, limits: Limits, directory: str = "") -> Plan:
    """`directory` becomes the root of the new tree."""
    result = Plan()
    if folder := chart.folder_in(root / directory):
        _visit(root, (folder,), folder.relative_to(root / directory), result, limits)
    return result


@contextmanager
def blaming(name: str) -> Iterator[None]:
    try:
        yield
    except SourceError as error:
        raise SourceError(f'the dependency "{name[:200]}": {error}') from error


def _visit(root: Path, chain: tuple[Path, ...], place: Path, result: Plan, limits: Limits) -> None:
    folder = chain[-1]
    own = metadata.read(folder)
    file, declared = own.declared_in, own.dependencies
    held = set(_held(folder / "charts", limits)) if declared else set()
    for position, dependency in enumerate(declared):
        with blaming(dependency.name):
            if dependency.name in held:
                # A chart that is developed in charts/ may lack dependencies of its own.
                local = _local(root, folder, dependency.repository)
                if local and local.parent == folder / "charts" and local not in chain:
                    _visit(root, (*chain, local), place / "charts" / local.name, result, limits)
                continue
            _check(dependency)
            if len(result.copies) + len(result.downloads) >= _MOST:
                raise SourceError(f"the chart has more dependencies than the limit of {_MOST}.")
            version = _locked(folder, file, dependency, position)
            if not dependency.repository.startswith("file://"):
                result.downloads.append(
                    (str(place / "charts"), Dependency(dependency.name, version, dependency.repository))
                )
                continue
            local = _require_local(_local(root, folder, dependency.repository), dependency, version, chain)
            copy = str(place / "charts" / f"{dependency.name}-{metadata.read(local).version}"), local
            if copy not in result.copies:  # Aliases share one chart.
                result.copies.append(copy)
                _visit(root, (*chain, local), Path(copy[0]), result, limits)


def _check(dependency: Dependency) -> None:
    if not _NAME.fullmatch(dependency.name):
        raise SourceError("that is not a chart's name; correct it in Chart.yaml.")
    if not dependency.repository:
        raise SourceError("it is not in charts/ and names no repository; add one or the other.")
    if dependency.repository.startswith(("@", "alias:")):
        raise SourceError(
            f"{dependency.repository} is an alias from `helm repo add`, which the controller does not have; "
            "write the repository's URL."
        )


def _locked(folder: Path, file: str, dependency: Dependency, position: int) -> str:
    """The version in the lock file, or the declared range if there is no such file."""
    wanted = semver.Range(dependency.version)
    names = ["Chart.lock", "requirements.lock"][:: 1 if file == "Chart.yaml" else -1]
    lock = next((name for name in names if (folder / name).is_file()), None)
    if lock is None:
        return wanted.text
    entries = metadata.locked(folder / lock)
    # Helm keeps the order, which tells apart two aliases of one chart.
    versions = [
        entry.version
        for entry in entries[position : position + 1] + entries
        if (entry.name, entry.repository.rstrip("/")) == (dependency.name, dependency.repository.rstrip("/"))
    ]
    for version in versions:
        if version == wanted.text or wanted.allows(version):
            return version
    problem = (
        f'has {versions[0]}, but {file} asks for "{wanted.text}"'
        if versions
        else f"does not list it with the repository in {file}"
    )
    raise SourceError(f"{lock} {problem}; run `helm dependency update` and publish the new lock file.")


def _local(root: Path, folder: Path, repository: str) -> Path | None:
    """The folder that a file:// address names, if it is inside the source. The tree has no links to lead out."""
    path = repository.removeprefix("file://")
    inside = joined(str(folder.relative_to(root)), path)
    return None if path == repository or inside is None else root / inside


def _require_local(local: Path | None, dependency: Dependency, version: str, chain: tuple[Path, ...]) -> Path:
    address = dependency.repository
    if local is None:
        raise SourceError(f"{address} is outside the bundle's source; move that chart inside, or publish it.")
    if local in chain:
        raise SourceError(f"{address} depends on itself; break the cycle.")
    found = metadata.read(local)
    name, actual = found.name, found.version
    if not (name or actual):
        raise SourceError(f"{address} holds no valid Chart.yaml in the bundle's source; check the path.")
    if not (name and actual):
        raise SourceError(f"the Chart.yaml in {address} lacks a name or a version; add it.")
    if name != dependency.name or not (semver.Range(version).allows(actual)):
        raise SourceError(
            f'{address} holds {name} {actual}, not {dependency.name} "{version}"; '
            "correct Chart.yaml and run `helm dependency update`."
        )
    return local


def _held(charts: Path, limits: Limits) -> Iterator[str]:
    """The names of the charts in charts/. Helm asks no more of a vendored dependency than its name."""
    for path in charts.iterdir() if charts.is_dir() else ():
        if path.name.startswith(("_", ".")):
            continue
        name = metadata.read(path).name
        if path.is_file() and path.suffix == ".tgz":
            with suppress(SourceError):  # Helm reports a damaged archive.
                name = _name_inside(path, limits)
        yield name or re.sub(r"-v?\d+\.\d+.*\.tgz$", "", path.name)


def _name_inside(path: Path, limits: Limits) -> str:
    with archive.open_tar(path, limits) as tar:
        for member in archive.members(tar, limits):
            is_metadata = member.isreg() and member.name.removeprefix("./").split("/")[1:] == ["Chart.yaml"]
            if is_metadata and (content := tar.extractfile(member)):
                return metadata.parse(content.read(MIB)).name
    return ""
