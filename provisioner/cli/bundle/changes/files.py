"""What `diff -f` and `convert -f` are given: files and folders, with BundleDeployments and what stands beside them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import KIND, Object
from provisioner.cli.bundle.changes import documents, given_data

_ENDINGS = (".json", ".yaml", ".yml")  # Those that kubectl reads.


@dataclass(frozen=True)
class Files:
    bundles: list[Object]
    data: list[Object]  # ConfigMaps and Secrets.


def read(paths: Sequence[str], note: Callable[[str], None], *, recursive: bool) -> Files:
    objects = [body for _, body in with_origins(paths, note, recursive=recursive)]
    data = [body for body in objects if body["kind"] in given_data.KINDS and isinstance(body.get("metadata"), dict)]
    deeper = [path for path in paths if not recursive and _is_folder(path) and any(_folders_in(Path(path)))]
    if deeper and not any(map(documents.is_bundle, objects)):
        raise ProvisionerError(f"There is no {KIND} directly in {', '.join(paths)}; add -R to read its folders too.")
    return Files(documents.bundles_among([body for body in objects if body not in data], paths, note), data)


def with_origins(paths: Sequence[str], note: Callable[[str], None], *, recursive: bool) -> Iterator[tuple[str, Object]]:
    """Each object, after the name of its file."""
    return (found for path in paths for found in _objects(path, note, recursive))


def _objects(path: str, note: Callable[[str], None], recursive: bool) -> Iterator[tuple[str, Object]]:
    if not _is_folder(path):
        yield from (("standard input" if path == "-" else path, body) for body in documents.read_objects([path]))
        return
    for file in _files_in(Path(path), recursive):
        try:
            yield from [(str(file), body) for body in documents.read_objects([str(file)])]
        except documents.NoObject:  # Such as a values file.
            if any(kind in file.read_bytes() for kind in (KIND.encode(), b"kind: BundleSet", b"kind: HelmRelease")):
                raise
            note(f"Skipped {file}: it holds something other than Kubernetes objects.")


def _files_in(folder: Path, recursive: bool) -> Iterator[Path]:
    yield from (path for path in _entries(folder) if path.suffix in _ENDINGS and not path.is_dir())
    for inner in _folders_in(folder) if recursive else ():
        yield from _files_in(inner, recursive)


def _folders_in(folder: Path) -> Iterator[Path]:
    """A chart's templates are no YAML, and a link may lead in a circle."""
    for path in _entries(folder):
        if path.is_dir() and not (path.is_symlink() or path.name.startswith(".") or (path / "Chart.yaml").exists()):
            yield path


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError as error:
        raise ProvisionerError(f"Cannot read {folder}: {error.strerror}.") from error


def _is_folder(path: str) -> bool:
    return path != "-" and Path(path).is_dir()
