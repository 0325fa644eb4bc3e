"""From a commit's objects to a `Tree`. Nothing is checked out, so attributes, filters and hooks have no effect."""

import io
import os
import re
import stat
import subprocess
from typing import IO, NamedTuple, cast

from provisioner.api.errors import SourceError
from provisioner.sources import workers
from provisioner.sources.git.program import Git
from provisioner.sources.git.refs import choices
from provisioner.sources.limits import MIB
from provisioner.sources.tree import Tree, normalise

Parts = tuple[str, ...]

_SUBMODULE = 0o160000
_MOST_HOPS = 32
_LFS_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\r?\n(.*\n)*oid sha256:")


class Entry(NamedTuple):
    kind: int
    id: str


def copy(git: Git, commit: str, directory: Parts, tree: Tree) -> None:
    """This blocks, and ends soon after git is killed."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with git.start("cat-file", "--batch", **pipes) as process:
        try:
            _Commit(process, commit, tree).copy(directory)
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

    def copy(self, directory: Parts) -> None:
        subject = f"the directory {'/'.join(directory)!r}"
        base, top = self._resolve(directory, subject)
        if top.kind != stat.S_IFDIR:
            raise SourceError(f"{subject} is a file; name the folder that holds the bundle.")
        # Each has its path in the bundle, its path in the repository, and the links that led to it.
        todo: list[tuple[Parts, Parts, Entry, tuple[Parts, ...]]] = [((), base, top, ())]
        folders = 0
        while todo:
            path, real, entry, links = todo.pop()
            name = normalise("/".join(path))
            if entry.kind == stat.S_IFDIR:
                folders += 1  # A few objects can describe billions of folders.
                self._tree.limits.check_files(folders)
                todo += [((*path, each), (*real, each), inner, links) for each, inner in self._list(entry).items()]
                self._tree.limits.check_files(len(todo) // 2)  # Each is a file or a folder.
            elif entry.kind == stat.S_IFLNK:
                if real in links:
                    raise SourceError(f"the link {'/'.join(real)!r} is part of a loop.")
                target, found = self._resolve(real, f"the target of the link {'/'.join(real)!r}")
                if target[: len(base)] == base:
                    self._tree.link(name, "/".join([".", *[".."] * name.count("/"), *target[len(base) :]]))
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

    def _resolve(self, path: Parts, subject: str) -> tuple[Parts, Entry]:
        """Follow links as a file system would, with the repository as its root."""
        names: list[str] = []
        entries = [self._root]
        todo, hops = list(path), 0
        outside = SourceError(f"{subject} is outside the repository; commit the file itself.")
        while todo:
            part = todo.pop(0)
            if part == "..":
                if not names:
                    raise outside
                del names[-1], entries[-1]
            elif part not in ("", "."):
                inside = self._list(entries[-1]) if entries[-1].kind == stat.S_IFDIR else {}
                if not (entry := inside.get(part)):
                    there = [name + "/" * (each.kind == stat.S_IFDIR) for name, each in inside.items()]
                    holder = repr("/".join(names)) if names else "the root"
                    raise SourceError(f"{subject} does not exist; {choices(part, there, holder)}.")
                if entry.kind == _SUBMODULE:
                    raise _submodule((*names, part))
                if entry.kind == stat.S_IFLNK:
                    blob, hops = self._open(entry), hops + 1
                    if hops > _MOST_HOPS:
                        raise SourceError(f"{subject} is part of a loop of links.")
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
    return SourceError(
        f"{'/'.join(path)!r} is a submodule, which is not fetched; "
        "name its own repository, or choose a directory without it."
    )


def _damaged() -> SourceError:
    return SourceError("an object of the commit cannot be read; check the repository with git fsck.")
