"""Stacks an image's layers into one file system, and writes that into a `Tree`.

The file system is a model in memory, and contents wait in numbered files, so no path from a layer touches the disk.
"""

import shutil
import tarfile
from collections.abc import Iterable
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

from provisioner.api.errors import SourceError
from provisioner.formats import packing
from provisioner.sources import archive, workers
from provisioner.sources.tree import Tree, normalise

Folder: TypeAlias = dict[str, "Node"]
Node: TypeAlias = Folder | Path | str  # A folder, a file's content, or a symbolic link's target.

_WHITEOUT, _OPAQUE = ".wh.", ".wh..wh..opq"
_MOST_HOPS = 40
_MOST_DEPTH = 128
_SYSTEM = {"bin", "sbin", "lib", "lib32", "lib64", "libx32", "usr", "etc", "var", "run", "dev", "proc", "sys"}


def unpack(layers: Iterable[Path], scratch: Path, tree: Tree) -> None:
    with TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as contents:  # Removed off the event loop.
        stack = _Stack(Path(contents), tree)
        for number, layer in enumerate(layers, 1):
            try:
                stack.apply(layer)
            except SourceError as error:
                raise SourceError(f"layer {number}: {error}") from error
        stack.write()


class _Stack:
    def __init__(self, scratch: Path, tree: Tree) -> None:
        self._scratch = scratch
        self._tree = tree
        self._root: Folder = {}
        self._size = self._files = self._folders = self._visits = 0
        self._hard_links: set[str] = set()

    def apply(self, layer: Path) -> None:
        with layer.open("rb") as file:
            head = file.read(512)
            blocks = chain([head], iter(partial(file.read, 1 << 20), b""))
            if not any(block.strip(b"\0") for block in blocks):  # An archive without entries.
                return
        if head.startswith(b"\x28\xb5\x2f\xfd"):
            raise SourceError("it is compressed with zstd, which is not supported; push the image with gzip layers.")
        if not head.startswith(b"\x1f\x8b") and head[257:262] != b"ustar":
            raise SourceError("it is damaged, or not a tar archive; check that the reference names a container image.")
        # Some builders write no end marker, and the layer's digest has shown that all of it arrived.
        with archive.open_tar(layer, self._tree.limits, needs_end=False) as tar:
            entries = [self._read(tar, member) for member in archive.members(tar, self._tree.limits)]
        # A whiteout hides only what the layers below hold, wherever it stands in its own.
        for path, _, _ in entries:
            parent, _, name = path.rpartition("/")
            if name.startswith(_WHITEOUT) and isinstance(folder := self._find(parent, follow=False), dict):
                if name == _OPAQUE:
                    folder.clear()
                folder.pop(name.removeprefix(_WHITEOUT), None)
        for path, member, content in entries:
            if path and f"/{_WHITEOUT}" not in f"/{path}":
                self._place(path, member, content)

    def write(self) -> None:
        self._write(self._root, "", ())

    def _read(self, tar: tarfile.TarFile, member: tarfile.TarInfo) -> tuple[str, tarfile.TarInfo, Path | None]:
        self._size += member.size
        self._files += not member.isdir()
        self._tree.limits.check_unpacked(self._size)
        self._tree.limits.check_files(self._files)
        path, content = normalise(member.name.lstrip("/")), None
        if not path and not member.isdir():
            raise SourceError("it is damaged: a file in it has no name; push the image again.")
        if member.isreg() and (stream := tar.extractfile(member)):
            content = self._scratch / f"file-{self._files}"
            with content.open("wb") as file:
                shutil.copyfileobj(stream, file)
        return path, member, content

    def _place(self, path: str, member: tarfile.TarInfo, content: Node | None) -> None:
        parent, _, name = path.rpartition("/")
        folder = self._find(parent, create=True)
        if not isinstance(folder, dict):
            self._leave_out(path)
            return
        self._hard_links.discard(path)
        if member.isdir():
            content = folder[name] if isinstance(folder.get(name), dict) else self._new_folder()
        elif member.issym():
            content = member.linkname
        elif member.islnk() and isinstance(target := self._find(member.linkname), Path):
            content = target
            self._hard_links.add(path)
        if content is None:  # A device or a pipe.
            self._leave_out(path)
            folder.pop(name, None)
        else:
            folder[name] = content

    def _new_folder(self) -> Folder:
        self._folders += 1
        self._tree.limits.check_files(self._folders)
        return {}

    def _find(self, path: str, *, create: bool = False, follow: bool = True) -> Node | None:
        """As in a container: an absolute link starts at the image's root, and .. stops there."""
        workers.checkpoint()
        trail: list[Node] = [self._root]
        todo, hops = path.split("/")[::-1], 0
        while todo:
            part, folder = todo.pop(), trail[-1]
            if not isinstance(folder, dict):
                return None
            if part == "..":
                trail = trail[:-1] or trail
            elif part not in ("", "."):
                if create and not isinstance(folder.get(part), dict | str):
                    folder[part] = self._new_folder()
                node = folder.get(part)
                if node is None or hops > _MOST_HOPS:
                    return None
                if not isinstance(node, str):
                    trail.append(node)
                elif not follow and not todo:
                    return node
                elif len(node) > 4096:  # No kernel stores a longer link.
                    return None
                else:
                    trail = trail[:1] if node.startswith("/") else trail
                    todo += node.split("/")[::-1]
                    hops += 1
        return trail[-1]

    def _write(self, folder: Folder, prefix: str, above: tuple[Folder, ...]) -> None:
        above = (*above, folder)
        if len(above) > _MOST_DEPTH:
            raise SourceError(f"the folders are nested more than {_MOST_DEPTH} deep.")
        for name, entry in folder.items():
            path = prefix + name
            if (isinstance(entry, str) or path in self._hard_links) and self._is_system(path):
                continue
            node = self._find(path) if isinstance(entry, str) else entry
            if isinstance(node, Path):
                with node.open("rb") as content:
                    self._tree.add(path, content)
                continue
            if node is None:
                self._leave_out(path)
            self._visits += 1  # Links can multiply folders without adding one file.
            self._tree.limits.check_files(self._visits)
            if isinstance(node, dict) and not any(node is ancestor for ancestor in above):
                self._write(node, f"{path}/", above)

    def _leave_out(self, path: str) -> None:
        """A base image is full of what is no file, but the bundle itself must not get smaller for it."""
        if packing.decides_objects(path) and path.partition("/")[0] not in _SYSTEM:
            raise SourceError(
                f"{path!r} is a link to nothing, or is no file, so the bundle would lack it; "
                "put the file itself into the image."
            )

    def _is_system(self, path: str) -> bool:
        """Links become copies, and a base image has hundreds to one program, which would pass the size limit."""
        has_base = len(self._root) > 1 and ("bin" in self._root or "usr" in self._root)
        return has_base and path.partition("/")[0] in _SYSTEM
