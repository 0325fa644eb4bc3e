"""Which of a chart's files Helm is to see, and the archive that shows it exactly those.

Every source is unpacked into a folder. Helm applies .helmignore to a folder and not to an archive, so a chart that was
published as an archive is packed again.
"""

import errno
import os
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from tempfile import NamedTemporaryFile

from provisioner.api.errors import ContentError, ProvisionerError
from provisioner.api.spec import Source
from provisioner.formats import helmignore, metadata, tar

_LARGEST_FILE = 5 << 20
_DECISIVE = {"templates", "crds", "charts", "manifests", "values.yaml"}


def is_packaged(source: Source) -> bool:
    return bool(source.http or source.helm)


def decides_objects(path: str) -> bool:
    """Whether a bundle may install other objects without this file or folder. It may be inside one more folder."""
    return not _DECISIVE.isdisjoint(path.split("/")[:2]) and not path.lower().endswith((".md", "/license"))


@contextmanager
def naming_a_full_disk(kind: type[ProvisionerError]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise kind(
            f"the files cannot be written: {os.strerror(error.errno).lower()}; "
            "make room in the temporary folder, or lower --cache-mib."
        ) from error


def names(folder: Path, packaged: bool) -> list[str]:
    """The files that stock Helm would load, after `helm dependency build`."""
    rules, copies = helmignore.Rules(folder), _local_dependencies(folder)
    prefixes = tuple(f"{copy}/" for copy in copies)
    every = (path.relative_to(folder).as_posix() for path in sorted(folder.rglob("*")) if path.is_file())
    own = [name for name in every if not name.startswith(prefixes) and (packaged or not rules.ignore(name))]
    return own + [f"{copy}/{name}" for copy in copies for name in names(folder / copy, packaged=False)]


def archives(root: Path) -> list[Path]:
    """Where the archives of a source's chart are kept. Whoever removes `root` removes these too."""
    return [_place(root, packaged) for packaged in (True, False)]


def archive(root: Path, folder: Path, packaged: bool) -> Path | None:
    """The chart as an archive, which is packed only once. None if Helm finds the right files in the folder."""
    if not packaged and not _local_dependencies(folder):
        return None
    place = _place(root, packaged)
    if not place.exists():
        # Another thread may be packing the same chart, or its Helm reading it.
        with NamedTemporaryFile(dir=place.parent, prefix="packing-") as output:
            tar.write(_members(folder, packaged), output, level=1)
            output.flush()
            with suppress(FileExistsError):
                place.hardlink_to(output.name)
    return place


def _members(folder: Path, packaged: bool) -> Iterator[tuple[str, Path]]:
    for name in names(folder, packaged):
        if (folder / name).stat().st_size > _LARGEST_FILE:  # Helm 4 would say only that it cannot load the archive.
            raise ContentError(f"{name} is over Helm's limit of 5 MiB for a file; leave it out.")
        yield f"chart/{name}", folder / name


def _place(root: Path, packaged: bool) -> Path:
    return root.with_name(f"{root.name}.{'packaged' if packaged else 'folder'}.tgz")


@lru_cache(maxsize=256)
def _local_dependencies(folder: Path) -> tuple[str, ...]:
    """The copies of file:// dependencies in charts/. Helm would have packaged each by its own .helmignore."""
    return tuple(sorted(set(_copies(folder, ""))))


def _copies(folder: Path, prefix: str) -> Iterator[str]:
    charts = folder / "charts"
    held = {path.name: metadata.read(path) for path in charts.iterdir()} if charts.is_dir() else {}
    local = {
        dependency.name
        for dependency in metadata.read(folder).dependencies
        if dependency.repository.startswith("file://")
        and posixpath.dirname(posixpath.normpath(dependency.repository.removeprefix("file://"))) != "charts"
    }
    for place, chart in held.items():
        if chart.name in local and place == f"{chart.name}-{chart.version}":
            yield f"{prefix}charts/{place}"
        elif chart.name:
            yield from _copies(charts / place, f"{prefix}charts/{place}/")
