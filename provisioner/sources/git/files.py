"""From a commit's objects to a `Tree`. Nothing is checked out, so attributes, filters and hooks have no effect."""

import io
import os
import re
import stat
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple, cast

from provisioner.api.errors import ContentError, SourceError
from provisioner.api.yaml_limits import MOST_CHARACTERS
from provisioner.formats.source_files import Found, too_large
from provisioner.sources import workers
from provisioner.sources.git.program import Git
from provisioner.sources.git.refs import choices
from provisioner.sources.layout import Selection
from provisioner.sources.limits import MIB
from provisioner.sources.tree import Tree, normalise

Parts = tuple[str, ...]

_SUBMODULE = 0o160000
_MOST_HOPS = 32
_LFS_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\r?\n(.*\n)*oid sha256:")


class Entry(NamedTuple):
    kind: int
    id: str


class _Unusable(SourceError):
    """About one path. The commit's other files can still be read."""


class _Missing(_Unusable):
    pass


def copy(git: Git, commit: str, directory: Parts, tree: Tree) -> None:
    """One folder and nothing else. Only here because release 0.1.0 offered it."""
    with _opened(git, commit, tree) as files:
        files.copy("/".join(directory), "")


def select(git: Git, commit: str, directory: str, selection: Selection, tree: Tree) -> None:
    """The folder, and what the bundle reaches outside it. This blocks, and ends soon after git is killed."""
    with _opened(git, commit, tree) as files:
        files.folder(directory)  # It raises if there is none.
        selection.from_repository(files, directory, tree)


@contextmanager
def _opened(git: Git, commit: str, tree: Tree) -> Iterator["_Commit"]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with git.start("cat-file", "--batch", **pipes) as process:
        try:
            yield _Commit(process, commit, tree)
        finally:
            process.kill()


class _Commit:
    def __init__(self, process: subprocess.Popen[bytes], commit: str, tree: Tree) -> None:
        assert process.stdin and process.stdout
        self._requests, self._answers = process.stdin, process.stdout
        self._tree = tree
        self._root = Entry(stat.S_IFDIR, f"{commit}^{{tree}}")
        self._entry = re.compile(rb"([0-7]{5,6}) ([^\0]+)\0(.{%d})" % (len(commit) // 2), re.DOTALL)
        self._folders: dict[str, dict[str, Entry]] = {}
        self._folder_bytes = 0

    def find(self, path: str) -> Found | None:
        try:
            real, entry = self._resolve(tuple(path.split("/")), repr(path[:200]), with_choices=False)
        except _Missing:
            return None
        except _Unusable as error:
            raise ContentError(str(error)) from None
        return Found("/".join(real), entry.kind == stat.S_IFDIR)

    def names(self, folder: str) -> list[str]:
        return sorted(self._list(self.folder(folder)[1]))

    def read(self, path: str) -> bytes:
        real, entry = self._resolve(tuple(path.split("/")), repr(path))
        blob = self._open(entry)
        if blob.left > MOST_CHARACTERS:
            self._tree.limits.check_unpacked(blob.left)
            while blob.read(MIB):  # The next object comes after it.
                workers.checkpoint()
            raise too_large(path)
        content = blob.read(blob.left)
        if len(content) < 1024 and _LFS_POINTER.match(content):
            raise ContentError(f"{'/'.join(real)!r} is in Git LFS, which is not fetched; commit the file itself.")
        return content

    def folder(self, path: str) -> tuple[Parts, Entry]:
        subject = f"the directory {path!r}"
        base, top = self._resolve(tuple(path.split("/")), subject)
        if top.kind != stat.S_IFDIR:
            raise SourceError(f"{subject} is a file; name the folder that holds the bundle.")
        return base, top

    def copy(self, folder: str, into: str) -> None:
        base, top = self.folder(folder)
        place = tuple(filter(None, into.split("/")))
        # Each has its path in the bundle, its path in the repository, and the links that led to it.
        todo: list[tuple[Parts, Parts, Entry, tuple[Parts, ...]]] = [(place, base, top, ())]
        folders = 0
        while todo:
            path, real, entry, links = todo.pop()
            name = normalise("/".join(path))
            if entry.kind == stat.S_IFDIR:
                folders += 1  # A few objects can describe billions of folders.
                self._tree.limits.check_files(folders)
                todo += [((*path, child), (*real, child), inner, links) for child, inner in self._list(entry).items()]
                self._tree.limits.check_files(len(todo) // 2)  # Each is a file or a folder.
            elif entry.kind == stat.S_IFLNK:
                if real in links:
                    raise SourceError(f"the link {'/'.join(real)!r} is part of a loop.")
                target, found = self._resolve(real, f"the target of the link {'/'.join(real)!r}")
                if target[: len(base)] == base:
                    self._tree.link(name, "/".join([".", *[".."] * name.count("/"), *place, *target[len(base) :]]))
                else:
                    todo.append((path, target, found, (*links, real)))
            elif entry.kind == _SUBMODULE:
                raise _submodule(real)
            else:
                self._add(name, real, entry)

    def _add(self, name: str, real: Parts, entry: Entry) -> None:
        blob = self._open(entry)
        self._tree.limits.check_unpacked(self._tree.size + blob.left)
        if blob.left < 1024:
            content = blob.read(1024)
            if _LFS_POINTER.match(content):
                raise SourceError(
                    f"{'/'.join(real)!r} is in Git LFS, which is not fetched; "
                    "commit the file itself, or choose a directory without it."
                )
            self._tree.add(name, io.BytesIO(content))
        else:
            self._tree.add(name, cast(IO[bytes], blob))
            while blob.read(MIB):  # The tree does not read a file that it drops.
                pass

    def _resolve(self, path: Parts, subject: str, with_choices: bool = True) -> tuple[Parts, Entry]:
        """Follow links as a file system would, with the repository as its root."""
        names: list[str] = []
        entries = [self._root]
        todo, hops = list(path), 0
        outside = _Unusable(f"{subject} is outside the repository; commit the file itself.")
        while todo:
            part = todo.pop(0)
            if part == "..":
                if not names:
                    raise outside
                del names[-1], entries[-1]
            elif part not in ("", "."):
                inside = self._list(entries[-1]) if entries[-1].kind == stat.S_IFDIR else {}
                if not (entry := inside.get(part)):
                    if not with_choices:
                        raise _Missing
                    there = [name + "/" * (sibling.kind == stat.S_IFDIR) for name, sibling in inside.items()]
                    holder = repr("/".join(names)) if names else "the root"
                    raise _Missing(f"{subject} does not exist; {choices(part, there, holder)}.")
                if entry.kind == _SUBMODULE:
                    raise _submodule((*names, part))
                if entry.kind == stat.S_IFLNK:
                    blob, hops = self._open(entry), hops + 1
                    if hops > _MOST_HOPS:
                        raise _Unusable(f"{subject} is part of a loop of links.")
                    if blob.left > 4096 or (target := os.fsdecode(blob.read(4096))).startswith("/"):
                        raise outside
                    todo[:0] = target.split("/")
                else:
                    names.append(part)
                    entries.append(entry)
        return tuple(names), entries[-1]

    def _list(self, folder: Entry) -> dict[str, Entry]:
        if folder.id not in self._folders:
            content = self._open(folder)
            self._folder_bytes += content.left
            self._tree.limits.check_files((self._folder_bytes - 4 * MIB) // 600)  # They are held in memory.
            data, at, entries = content.read(content.left), 0, {}
            while match := self._entry.match(data, at):
                entries[os.fsdecode(match[2])] = Entry(stat.S_IFMT(int(match[1], 8)), match[3].hex())
                at = match.end()
            if at != len(data):
                raise _damaged()
            self._folders[folder.id] = entries
        return self._folders[folder.id]

    def _open(self, entry: Entry) -> "_Content":
        workers.checkpoint()
        os.write(self._requests.fileno(), f"{entry.id}\n".encode())
        line = self._answers.readline()
        header = (self._answers.readline() if line == b"\n" else line).split()  # A newline ends the object before.
        if len(header) != 3:
            raise _damaged()
        return _Content(self._answers, int(header[2]))


class _Content:
    """One object in the output of cat-file."""

    def __init__(self, stream: IO[bytes], size: int) -> None:
        self._stream = stream
        self.left = size

    def read(self, size: int) -> bytes:
        size = min(size, self.left)
        data = self._stream.read(size)
        if len(data) != size:
            raise _damaged()
        self.left -= size
        return data


def _submodule(path: Parts) -> SourceError:
    return _Unusable(
        f"{'/'.join(path)!r} is a submodule, which is not fetched; "
        "name its own repository, or choose a directory without it."
    )


def _damaged() -> SourceError:
    return SourceError("an object of the commit cannot be read; check the repository with git fsck.")
