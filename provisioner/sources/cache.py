"""Fetched files on disk, once per digest. Past the size limit, the least recently used ones go.

A cleaner of temporary files can remove or truncate any of them, so they are checked whenever they are used.
"""

import asyncio
import os
import shutil
import tempfile
import uuid
from collections import Counter, OrderedDict
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from provisioner.api.errors import SourceError
from provisioner.formats import packing
from provisioner.sources import workers
from provisioner.sources.limits import Limits
from provisioner.sources.tree import Tree

Stamp = tuple[int, int]  # A file's size, and when it was last written.

# Tiny files hardly count toward the size limit, but each takes an inode, and each entry takes memory.
MOST_ENTRIES = 20_000
MOST_FILES = 1_000_000
_FEW_FILES = 200  # Checking these takes less time than starting a thread.


class Evicted(Exception):
    """The files are no longer cached, and must be fetched again."""


@dataclass
class _Entry:
    size: int  # With the archives.
    files: int
    fingerprint: int  # Of its files' names and stamps, which would take too much memory themselves.
    losses: int  # How many the cache had noticed when this entry was last checked.
    archives: dict[Path, Stamp] = field(default_factory=dict)  # Those that were made for Helm from the files.


class Cache:
    def __init__(self, root: Path, limits: Limits) -> None:
        root.mkdir(parents=True, exist_ok=True)
        self._root = root
        self._limits = limits
        self._entries: OrderedDict[str, _Entry] = OrderedDict()  # Least recently used first.
        self._in_use: Counter[str] = Counter()
        self._size = self._files = self._losses = 0

    def __contains__(self, digest: str) -> bool:
        entry = self._entries.get(digest)
        if entry and entry.losses != self._losses:  # The disk seldom loses only one.
            entry.losses = self._losses
            if not self._is_whole(digest):
                _delete(self._take_out(digest))
        return digest in self._entries

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with packing.naming_a_full_disk(SourceError):
            folder = self._new_folder()
            try:
                yield folder
            finally:
                _delete([folder])

    async def store(self, fill: Callable[[Tree], None], limits: Limits | None = None) -> str:
        """Run `fill` in a thread, keep what it wrote, and return the digest."""
        with packing.naming_a_full_disk(SourceError):
            scratch = self._new_folder()
            trash = [scratch]
            try:
                digest, entry = await workers.run(partial(self._build, fill, scratch, limits or self._limits))
                if not await self._check(digest):
                    trash += self._take_out(digest)
                    (scratch / "tree").rename(self._folder(digest))
                    self._entries[digest] = entry
                    self._size, self._files = self._size + entry.size, self._files + entry.files
                self._entries.move_to_end(digest)
                trash += self._evict(keep=digest)
            except BaseException:
                await asyncio.shield(workers.start(partial(_delete, trash)))
                raise
        with self._pinned(digest):
            await asyncio.shield(workers.start(partial(_delete, trash)))
        return digest

    async def discard(self, digest: str) -> None:
        """Files that are in use stay, until they are evicted."""
        if digest not in self._in_use:
            await asyncio.shield(workers.start(partial(_delete, self._take_out(digest))))

    @contextmanager
    def use(self, digest: str) -> Iterator[Path]:
        """The files' folder, which is whole, and is not evicted meanwhile."""
        with self._lend(digest, self._is_whole(digest)) as folder:
            yield folder

    @asynccontextmanager
    async def hold(self, digest: str) -> AsyncIterator[Path]:
        """As `use`, but many files are checked off the event loop."""
        with self._lend(digest, await self._check(digest)) as folder:
            yield folder

    @contextmanager
    def _lend(self, digest: str, is_whole: bool) -> Iterator[Path]:
        if not is_whole:
            if digest in self._entries:
                self._losses += 1
                _delete(self._take_out(digest))
            raise Evicted(digest)
        self._entries.move_to_end(digest)
        try:
            with self._pinned(digest):
                yield self._folder(digest)
        finally:
            self._note_archives(digest)

    @contextmanager
    def _pinned(self, digest: str) -> Iterator[None]:
        self._in_use[digest] += 1
        try:
            yield
        finally:
            self._in_use[digest] -= 1
            if not self._in_use[digest]:
                del self._in_use[digest]

    def _new_folder(self) -> Path:
        self._root.mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(prefix="scratch-", dir=self._root))

    def _build(self, fill: Callable[[Tree], None], scratch: Path, limits: Limits) -> tuple[str, _Entry]:
        tree = Tree(scratch / "tree", limits)
        try:
            tree.root.mkdir()
            fill(tree)
            digest, stamps = tree.finish(), dict(_stamps(tree.root))
            for name, size in tree.sizes.items():
                if name not in stamps or stamps[name][0] != size:
                    raise SourceError(f"{name!r} did not stay on the disk as it was written; check {self._root}.")
            workers.checkpoint()
        except BaseException:
            _delete([scratch])  # Also here, because a cancelled caller may have stopped waiting for this thread.
            raise
        return digest, _Entry(tree.size, len(stamps), hash(frozenset(stamps.items())), self._losses)

    def _note_archives(self, digest: str) -> None:
        for archive in packing.archives(self._folder(digest)):
            entry = self._entries.get(digest)
            if entry and archive not in entry.archives and (stamp := _stamp(archive)):
                entry.archives[archive] = stamp
                entry.size, self._size = entry.size + stamp[0], self._size + stamp[0]
                if not self._is_whole(digest):  # The new archive may hold only a part, so Helm must not find it.
                    _delete(self._take_out(digest))

    async def _check(self, digest: str) -> bool:
        entry = self._entries.get(digest)
        if entry and entry.files > _FEW_FILES:
            with self._pinned(digest):
                is_whole = await workers.run(partial(self._is_whole, digest))
            if self._entries.get(digest) is entry:
                return is_whole
        return self._is_whole(digest)

    def _is_whole(self, digest: str) -> bool:
        entry = self._entries.get(digest)
        return (
            entry is not None
            and entry.fingerprint == hash(frozenset(_stamps(self._folder(digest))))
            and all(_stamp(archive) == stamp for archive, stamp in list(entry.archives.items()))
        )

    def _evict(self, keep: str) -> list[Path]:
        size, files, going = self._size, self._files, list[str]()
        for digest, entry in self._entries.items():
            entries = len(self._entries) - len(going)
            if size <= self._limits.cache_bytes and files <= MOST_FILES and entries <= MOST_ENTRIES:
                break
            if digest != keep and digest not in self._in_use:
                size, files = size - entry.size, files - entry.files
                going.append(digest)
        return [folder for digest in going for folder in self._take_out(digest)]

    def _take_out(self, digest: str) -> list[Path]:
        """Return what is left to delete."""
        if entry := self._entries.pop(digest, None):
            self._size, self._files = self._size - entry.size, self._files - entry.files
        folder = self._folder(digest)
        for archive in packing.archives(folder):
            archive.unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            # All at once, so that a Helm that is reading the folder fails and does not find fewer files.
            return [folder.rename(folder.with_name(f"removed-{uuid.uuid4().hex}"))]
        return []

    def _folder(self, digest: str) -> Path:
        return self._root / digest.replace(":", "-")


def _delete(folders: list[Path]) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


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
