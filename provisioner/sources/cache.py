"""Fetched files on disk, once per digest. Past the size limit, the least recently used ones go.

A cleaner of temporary files can remove or truncate any of them, so they are checked whenever they are used.
"""

import asyncio
import os
import shutil
import tempfile
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from provisioner.api.errors import SourceError
from provisioner.formats import packing
from provisioner.sources.limits import Limits
from provisioner.sources.tree import Tree

Stamp = tuple[int, int]  # A file's size, and when it was last written.


class Evicted(Exception):
    """The files are no longer cached, and must be fetched again."""


@dataclass
class _Entry:
    size: int
    fingerprint: int  # Of its files' names and stamps, which would take too much memory themselves.
    archives: dict[Path, Stamp] = field(default_factory=dict)  # Those that were made for Helm from the files.

    @property
    def size_with_archives(self) -> int:
        return self.size + sum(size for size, _ in self.archives.values())


class Cache:
    def __init__(self, root: Path, limits: Limits) -> None:
        root.mkdir(parents=True, exist_ok=True)
        self._root = root
        self._limits = limits
        self._entries: dict[str, _Entry] = {}  # Least recently used first.
        self._in_use: Counter[str] = Counter()

    def __contains__(self, digest: str) -> bool:
        return digest in self._entries

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with packing.naming_a_full_disk(SourceError):
            self._root.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix="scratch-", dir=self._root, ignore_cleanup_errors=True) as folder:
                yield Path(folder)

    async def store(self, fill: Callable[[Tree], None]) -> str:
        """Run `fill` in a thread, keep what it wrote, and return the digest."""
        with self.scratch() as scratch:
            tree = Tree(scratch / "tree", self._limits)
            tree.root.mkdir()

            def build() -> tuple[str, _Entry]:
                fill(tree)
                digest, stamps = tree.finish(), dict(_stamps(tree.root))
                for name, size in tree.sizes.items():
                    if name not in stamps or stamps[name][0] != size:
                        raise SourceError(f"{name!r} did not stay on the disk as it was written; check {self._root}.")
                return digest, _Entry(tree.size, hash(frozenset(stamps.items())))

            digest, entry = await asyncio.to_thread(build)
            if not self._is_whole(digest):
                self._remove(digest)
                tree.root.rename(self._folder(digest))
                self._entries[digest] = entry
        self._entries[digest] = self._entries.pop(digest)
        self._evict(keep=digest)
        return digest

    @contextmanager
    def use(self, digest: str) -> Iterator[Path]:
        """The files' folder, which is whole, and is not evicted meanwhile."""
        if digest in self._entries and not self._is_whole(digest):
            for damaged in [other for other in self._entries if not self._is_whole(other)]:  # Seldom only one.
                self._remove(damaged)
        if digest not in self._entries:
            raise Evicted(digest)
        self._entries[digest] = self._entries.pop(digest)
        self._in_use[digest] += 1
        try:
            yield self._folder(digest)
        finally:
            self._in_use -= Counter([digest])
            self._note_archives(digest)

    def _note_archives(self, digest: str) -> None:
        entry = self._entries.get(digest)
        for archive in packing.archives(self._folder(digest)):
            if entry and archive not in entry.archives and (stamp := _stamp(archive)):
                entry.archives[archive] = stamp
                if not self._is_whole(digest):  # The new archive may hold only a part, so Helm must not find it.
                    self._remove(digest)

    def _is_whole(self, digest: str) -> bool:
        entry = self._entries.get(digest)
        return (
            entry is not None
            and entry.fingerprint == hash(frozenset(_stamps(self._folder(digest))))
            and all(_stamp(archive) == stamp for archive, stamp in entry.archives.items())
        )

    def _evict(self, keep: str) -> None:
        excess = sum(entry.size_with_archives for entry in self._entries.values()) - self._limits.cache_bytes
        for digest, entry in list(self._entries.items()):
            if excess > 0 and digest != keep and not self._in_use[digest]:
                excess -= entry.size_with_archives
                self._remove(digest)

    def _remove(self, digest: str) -> None:
        self._entries.pop(digest, None)
        folder = self._folder(digest)
        for archive in packing.archives(folder):
            archive.unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            # All at once, so that a Helm that is reading the folder fails and does not find fewer files.
            shutil.rmtree(folder.rename(folder.with_name(f"removed-{uuid.uuid4().hex}")))

    def _folder(self, digest: str) -> Path:
        return self._root / digest.replace(":", "-")


def _stamp(path: Path) -> Stamp | None:
    with suppress(FileNotFoundError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None


def _stamps(folder: Path | str, prefix: str = "") -> Iterator[tuple[str, Stamp]]:
    """Of the files that can be read."""
    with suppress(OSError):
        for entry in list(os.scandir(folder)):
            if entry.is_dir(follow_symlinks=False):
                yield from _stamps(entry.path, f"{prefix}{entry.name}/")
            else:
                status = entry.stat()
                yield prefix + entry.name, (status.st_size, status.st_mtime_ns)
