"""Watches of metadata. Each survives any answer and silence too, and then lists again to find what it missed.

A watch only says that something changed. Whoever is told reads the object itself, so no decision rests on
a stale copy, and no Secret's content is held here.
"""

import asyncio
import contextvars
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Container, Mapping
from contextlib import aclosing, suppress

import structlog

from provisioner import tasks
from provisioner.api import deep_json
from provisioner.api.interning import interned
from provisioner.api.names import Object
from provisioner.cluster import watch_health
from provisioner.cluster.client import METADATA, METADATA_LIST, REQUEST_TIMEOUT, ApiError, Cluster
from provisioner.cluster.watch_health import GRACE_SECONDS, SHORTEST_SECONDS, WatchHealth

log = structlog.get_logger()

Listener = Callable[[Object, bool], None]  # An object's metadata, and whether it is gone.
LONGEST_LINE = 64 << 20  # Many times the largest object that etcd stores.
_LONGEST_REQUEST = 600.0
_KEPT = ("name", "namespace", "uid", "resourceVersion")


async def changes(
    cluster: Cluster,
    path: str,
    query: Mapping[str, str],
    version: str,
    accept: str,
    health: WatchHealth | None = None,
) -> AsyncGenerator[tuple[Object, bool], None]:
    """Each object as it changes after `version`, and whether it is gone. Ends when a new list is needed."""
    health = health or WatchHealth(path)
    try:
        while True:
            began, more = time.monotonic(), {"allowWatchBookmarks": "true", "resourceVersion": version}
            async with aclosing(_lines(cluster, path, {**query, **more}, accept, health)) as lines:
                async for line in lines:
                    kind, body = _event(line)
                    version = body["metadata"]["resourceVersion"]
                    if kind != "BOOKMARK":
                        yield body, kind == "DELETED"
                    del line, body  # A hub has a watch for each member, so one that waits must hold nothing.
            if time.monotonic() < began + SHORTEST_SECONDS:
                raise watch_health.ended_early()
            health.held()
    except ApiError as error:
        if error.code != 410:
            raise


async def keep_watching(
    cluster: Cluster,
    path: str,
    query: Mapping[str, str],
    accept: str,
    health: WatchHealth,
    catch_up: Callable[[], Awaitable[str]],
    hear: Callable[[Object, bool], None],
) -> None:
    """For ever. `catch_up` runs at the start and after each gap, and returns the version to go on from."""
    while True:
        try:
            async with aclosing(changes(cluster, path, query, await catch_up(), accept, health)) as stream:
                async for body, gone in stream:
                    hear(body, gone)
            pause = health.failed(watch_health.expired())
        except Exception as error:  # Whatever went wrong, a watch must not end in silence.
            pause = health.failed(error)
        await asyncio.sleep(pause)


async def _lines(
    cluster: Cluster, path: str, query: Mapping[str, str], accept: str, health: WatchHealth
) -> AsyncGenerator[bytearray, None]:
    """Those of one request."""
    seconds, rest = health.next_seconds(), bytearray()
    query, patience = {**query, "watch": "true", "timeoutSeconds": str(seconds)}, seconds + GRACE_SECONDS
    try:
        async with (
            asyncio.timeout(max(patience, REQUEST_TIMEOUT)) as silence,
            cluster.open("GET", path, query, {"Accept": accept}, timeout=_LONGEST_REQUEST) as response,
        ):
            health.opened()
            while True:
                silence.reschedule(asyncio.get_running_loop().time() + patience)
                chunk = await response.content.readany()  # aiohttp's own lines are limited to less than an object.
                silence.reschedule(None)  # The time that our reader takes is not the server's.
                if not chunk:
                    break
                rest += chunk
                if b"\n" in chunk:
                    *lines, rest = rest.split(b"\n")
                    lines = [*filter(bytearray.strip, reversed(lines))]
                    while lines:
                        yield lines.pop()
                del chunk
                if len(rest) > LONGEST_LINE:
                    raise ApiError(0, f"a line of the watch is longer than {LONGEST_LINE >> 20} MiB")
    except TimeoutError:
        raise watch_health.went_silent(patience) from None
    if rest.strip():
        yield rest


def _event(line: bytearray) -> tuple[str, Object]:
    """A bad line is never quoted, since it may be part of a Secret."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        event = deep_json.loads(line)
        kind, body = event["type"], event["object"]
        if kind == "ERROR":
            wait = float((body.get("details") or {}).get("retryAfterSeconds") or 0)
            raise ApiError(int(body.get("code") or 500), str(body.get("message") or "it sent an error"), wait)
        if kind in ("ADDED", "MODIFIED", "DELETED", "BOOKMARK") and body["metadata"]["resourceVersion"]:
            return kind, body
    raise watch_health.garbled()


def version_of(listing: Object) -> str:
    """An answer that is no list must not pass for an empty one."""
    if version := (listing.get("metadata") or {}).get("resourceVersion"):
        return str(version)
    raise watch_health.garbled()


def scopes(needed: Collection[str], watched: Container[str], most: int) -> set[str]:
    """The namespaces to watch, or past `most` of them only "", which is the whole cluster."""
    most = most // 2 if "" in watched else most  # So that a number on the edge restarts nothing.
    return {""} if len(needed) > most or "" in needed else set(needed)


class Watches:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._watches: dict[tuple[str, str], _Watch] = {}

    def ensure(self, path: str, selector: str, listener: Listener) -> WatchHealth:
        """Report every matching object once, and then each change. It waits for a kind that is removed."""
        if (path, selector) not in self._watches:
            self._watches[path, selector] = _Watch(self._cluster, path, selector, listener)
        return self._watches[path, selector].health

    def require(self, path: str, selector: str, listener: Listener) -> WatchHealth:
        """The same, for a kind that every cluster has. A 404 is then a fault, and does not mean that all are gone."""
        watch = self._watches[path, selector] = _Watch(self._cluster, path, selector, listener, may_vanish=False)
        return watch.health

    def end(self, path: str, selector: str) -> None:
        if watch := self._watches.pop((path, selector), None):
            watch.task.cancel()
            log.debug("Stopped a watch that nothing needs", path=path)

    def follow(self, path: str, listener: Listener, missed: Callable[[], None]) -> None:
        """Report changes from now on, and remember nothing. `missed` is called when there may have been others."""
        if (path, "") not in self._watches:
            self._watches[path, ""] = _Stream(self._cluster, path, listener, missed)

    def unfollow(self, path: str) -> None:
        self.end(path, "")

    async def close(self) -> None:
        await tasks.end(*(watch.task for watch in self._watches.values()))


class _Watch:
    def __init__(
        self, cluster: Cluster, path: str, selector: str, listener: Listener, *, may_vanish: bool = True
    ) -> None:
        self._cluster = cluster
        self._path = path
        self._query = {"labelSelector": selector}
        self._listener = listener
        self._may_vanish = may_vanish
        self._seen: dict[str, Object] = {}
        self.health = WatchHealth(path)
        self.task = asyncio.create_task(self._run(), context=contextvars.Context())

    async def _run(self) -> None:
        def hear(body: Object, gone: bool) -> None:
            self._report(body["metadata"], gone=gone)

        await keep_watching(self._cluster, self._path, self._query, METADATA, self.health, self._list, hear)

    async def _list(self) -> str:
        try:
            listing = await self._cluster.read_now(self._path, self._query, METADATA_LIST)
        except ApiError as error:
            if error.code == 404 and self._may_vanish:
                self._replace([])
            raise
        version = version_of(listing)
        self._replace([item["metadata"] for item in listing.get("items") or []])
        return version

    def _replace(self, present: list[Object]) -> None:
        for uid in self._seen.keys() - {metadata["uid"] for metadata in present}:  # Deleted while we were away.
            self._report(self._seen[uid], gone=True)
        for metadata in present:
            if self._seen.get(metadata["uid"], {}).get("resourceVersion") != metadata["resourceVersion"]:
                self._report(metadata, gone=False)

    def _report(self, metadata: Object, *, gone: bool) -> None:
        if gone:
            self._seen.pop(metadata["uid"], None)
        else:
            kept = {key: metadata[key] for key in _KEPT if key in metadata}
            self._seen[metadata["uid"]] = kept | {"labels": interned(metadata.get("labels", {}))}
        self._listener(metadata, gone)


class _Stream(_Watch):
    """For pods and Events, of which a cluster has too many to list or to hold."""

    def __init__(self, cluster: Cluster, path: str, listener: Listener, missed: Callable[[], None]) -> None:
        super().__init__(cluster, path, "", listener)
        self._missed = missed

    async def _list(self) -> str:
        version = version_of(await self._cluster.read_now(self._path, {"limit": "1"}, METADATA_LIST))
        self._missed()
        return version

    def _report(self, metadata: Object, *, gone: bool) -> None:
        self._listener(metadata, gone)
