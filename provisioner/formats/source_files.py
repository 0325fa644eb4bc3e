"""A source's files before any are chosen, so that a bundle can take only those that it reaches."""

import posixpath
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Protocol

from provisioner.api.errors import ContentError
from provisioner.api.text import some_of
from provisioner.api.yaml_limits import MOST_CHARACTERS


@dataclass(frozen=True)
class Found:
    path: str  # With links followed.
    is_folder: bool


class SourceFiles(Protocol):
    """Paths come from `joined`, and the root is "". What cannot be read raises ContentError."""

    def find(self, path: str) -> Found | None: ...

    def names(self, folder: str) -> list[str]: ...

    def read(self, path: str) -> bytes: ...


class Folder:
    """Fetched files, which never hold a link."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def find(self, path: str) -> Found | None:
        try:
            return Found(path, (self._root / path).is_dir()) if (self._root / path).exists() else None
        except (OSError, ValueError):  # No file can have such a name.
            return None

    def names(self, folder: str) -> list[str]:
        return sorted(entry.name for entry in (self._root / folder).iterdir())

    def read(self, path: str) -> bytes:
        if (self._root / path).stat().st_size > MOST_CHARACTERS:
            raise too_large(path)
        return (self._root / path).read_bytes()


def joined(folder: str, path: str) -> str | None:
    """None if it leaves the source."""
    inside = posixpath.normpath(posixpath.join(folder, path))
    if inside.startswith("/") or inside.partition("/")[0] == "..":
        return None
    return "" if inside == "." else inside


def is_file(files: SourceFiles, path: str) -> bool:
    found = files.find(path)
    return found is not None and not found.is_folder


def only_folder(files: SourceFiles, folder: str) -> str | None:
    """An archive often wraps its files in one."""
    names = [name for name in files.names(folder) if not is_clutter(name)]
    inner = posixpath.join(folder, names[0]) if len(names) == 1 else None
    return inner if inner and (found := files.find(inner)) and found.is_folder else None


def is_clutter(name: str) -> bool:
    """macOS adds these to archives, and Helm would render them as templates."""
    return name.startswith("._") or name in (".DS_Store", "__MACOSX")


def absence(files: SourceFiles, path: str) -> str:
    """A clause that says where a path ends, and what is there."""
    folder, name = posixpath.split(path)
    while folder and not ((found := files.find(folder)) and found.is_folder):
        folder, name = posixpath.split(folder)
    names = files.names(folder)
    nearest = get_close_matches(name[:255], names[:2000], 8, cutoff=0)
    there = some_of([*nearest, *(other for other in names if other not in nearest)]) or "nothing"
    return f"there is no {path[:200]} in the source; {f'{folder}/' if folder else 'its root'} holds {there}"


def too_large(path: str) -> ContentError:
    return ContentError(f"{path} is over the limit of {MOST_CHARACTERS >> 20} MiB; make it smaller.")
