"""Fetched files on disk, once per digest. Past the size limit, the least recently used ones go."""

import asyncio
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from provisioner.formats import packing
from provisioner.sources.limits import Limits
from provisioner.sources.tree import Tree


class Evicted(Exception):
    """The files are no longer cached, and must be fetched again."""


class Cache:
    def __init__(self, root: Path, limits: Limits) -> None:
        root.mkdir(parents=True, exist_ok=True)
        self._root = root
        self._limits = limits
        self._sizes: dict[str, int] = {}  # Least recently used first.
        self._packed_sizes: dict[str, int] = {}  # Of the archives that were made for Helm from those files.
        self._in_use: Counter[str] = Counter()

    def __contains__(self, digest: str) -> bool:
        return digest in self._sizes

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="scratch-", dir=self._root, ignore_cleanup_errors=True) as folder:
            yield Path(folder)

    async def store(self, fill: Callable[[Tree], None]) -> str:
        """Run `fill` in a thread, keep what it wrote, and return the digest."""
        with self.scratch() as scratch:
            tree = Tree(scratch / "tree", self._limits)
            tree.root.mkdir()

            def build() -> str:
                fill(tree)
                return tree.finish()

            digest = await asyncio.to_thread(build)
            if digest not in self._sizes:
                tree.root.rename(self._folder(digest))
                self._sizes[digest] = tree.size
        with self.use(digest):
            self._evict()
        return digest

    @contextmanager
    def use(self, digest: str) -> Iterator[Path]:
        """The files' folder, which is not evicted meanwhile."""
        if digest not in self._sizes:
            raise Evicted(digest)
        self._sizes[digest] = self._sizes.pop(digest)
        self._in_use[digest] += 1
        try:
            yield self._folder(digest)
        finally:
            self._in_use -= Counter([digest])
            archives = filter(Path.exists, packing.archives(self._folder(digest)))
            self._packed_sizes[digest] = sum(archive.stat().st_size for archive in archives)

    def _evict(self) -> None:
        excess = sum(self._sizes.values()) + sum(self._packed_sizes.values()) - self._limits.cache_bytes
        for digest in list(self._sizes):
            if excess > 0 and not self._in_use[digest]:
                excess -= self._sizes.pop(digest) + self._packed_sizes.pop(digest, 0)
                shutil.rmtree(self._folder(digest))
                for archive in packing.archives(self._folder(digest)):
                    archive.unlink(missing_ok=True)

    def _folder(self, digest: str) -> Path:
        return self._root / digest.replace(":", "-")
