"""Keeps what a fetch brought, so that the other bundles of a repository need not fetch that commit again."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from provisioner.api.errors import SourceError
from provisioner.sources.cache import Evicted
from provisioner.sources.context import Context
from provisioner.sources.git.program import Git
from provisioner.sources.tree import Tree

_SHARE_OF_THE_CACHE = 4  # More would push out the bundles' own files.
_SHA256_LENGTH = 64

_locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()


@dataclass(frozen=True)
class _Kept:
    commit: str
    digest: str


@asynccontextmanager
async def of_commit(
    git: Git, context: Context, key: Hashable, wanted: str, fetch: Callable[[], Awaitable[str]]
) -> AsyncIterator[str]:
    """Yields the full hash, while `git` can read that commit. `key` names the ref, and includes the credentials."""
    async with AsyncExitStack() as held:
        async with _locks.setdefault((context.shared, key), asyncio.Lock()):
            kept: _Kept | None = context.shared.recall(key)
            commit = ""
            if kept and kept.commit.startswith(wanted):
                with suppress(Evicted):
                    folder = await held.enter_async_context(context.cache.hold(kept.digest))
                    await git.write({"objects/info/alternates": bytes(folder.absolute()) + b"\n"})
                    if len(commit := kept.commit) == _SHA256_LENGTH:
                        await git.use_sha256()
            if not commit:
                commit = await fetch()
                if kept:
                    await context.cache.discard(kept.digest)
                size = context.limits.cache_bytes // _SHARE_OF_THE_CACHE
                limits = replace(context.limits, unpacked_bytes=size, files=max(context.limits.files, 1000))
                with suppress(SourceError):  # Too large. Each bundle then fetches for itself.
                    digest = await context.cache.store(partial(_copy, git.folder / "objects"), limits)
                    context.shared.remember(key, _Kept(commit, digest))
        yield commit


def _copy(objects: Path, tree: Tree) -> None:
    for path in objects.glob("*/*"):
        with path.open("rb") as content:
            tree.add(str(path.relative_to(objects)), content)
