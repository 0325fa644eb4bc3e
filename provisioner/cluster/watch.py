"""Watches of metadata, for the kinds that only become known at run time. kopf's are fixed at start.

A watch only says that something changed. Whoever is told reads the object itself, so no decision rests on
a stale copy, and no Secret's content is held here.
"""

import asyncio
import contextvars
import json
import random
import time
from collections.abc import AsyncIterator, Callable, Mapping

import structlog

from provisioner import tasks
from provisioner.api.backoff import Backoff
from provisioner.api.names import Object
from provisioner.api.text import interned
from provisioner.cluster.client import METADATA, METADATA_LIST, ApiError, Cluster

log = structlog.get_logger()

Listener = Callable[[Object, bool], None]  # An object's metadata, and whether it is gone.
_KEPT = ("name", "namespace", "uid", "resourceVersion")


async def changes(
    cluster: Cluster, path: str, query: Mapping[str, str], version: str, accept: str
) -> AsyncIterator[tuple[Object, bool]]:
    """Each object as it changes after `version`, and whether it is gone. Ends when a new list is needed."""
    while True:
        seconds = random.randint(240, 360)
        more = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": version,
            "timeoutSeconds": str(seconds),
        }
        async with cluster.open("GET", path, {**query, **more}, {"Accept": accept}, timeout=seconds + 15) as response:
            rest = b""
            async for chunk in response.content.iter_any():  # aiohttp's own lines are limited to less than an object.
                *lines, rest = (rest + chunk).split(b"\n")
                for event in map(json.loads, lines):
                    if event["type"] == "ERROR":
                        await asyncio.sleep(0.25)
                        return
                    version = event["object"]["metadata"]["resourceVersion"]
                    if event["type"] != "BOOKMARK":
                        yield event["object"], event["type"] == "DELETED"


class Watches:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._tasks: dict[tuple[str, str], asyncio.Task[None]] = {}

    def ensure(self, path: str, selector: str, listener: Listener) -> None:
        """Report every matching object once, and then each change. Ends if the kind is removed."""
        task = self._tasks.get((path, selector))
        if task is None or task.done():
            watch = _Watch(self._cluster, path, selector, listener)
            self._tasks[path, selector] = asyncio.create_task(watch.run(), context=contextvars.Context())

    def follow(self, path: str, listener: Listener, missed: Callable[[], None]) -> None:
        """Report changes from now on, and remember nothing. `missed` is called when there may have been others."""
        if (path, "") not in self._tasks:
            stream = _Stream(self._cluster, path, listener, missed)
            self._tasks[path, ""] = asyncio.create_task(stream.run(), context=contextvars.Context())

    def unfollow(self, path: str) -> None:
        if task := self._tasks.pop((path, ""), None):
            task.cancel()

    async def close(self) -> None:
        await tasks.end(*self._tasks.values())


class _Watch:
    def __init__(self, cluster: Cluster, path: str, selector: str, listener: Listener) -> None:
        self._cluster = cluster
        self._path = path
        self._query = {"labelSelector": selector}
        self._listener = listener
        self._seen: dict[str, Object] = {}

    async def run(self) -> None:
        backoff = Backoff(first=0.25, longest=5)
        while True:
            try:
                version = await self._list()
                backoff.reset()
                async for body, gone in changes(self._cluster, self._path, self._query, version, METADATA):
                    self._report(body["metadata"], gone=gone)
            except Exception as error:  # Whatever went wrong, a watch must not end in silence.
                if isinstance(error, ApiError) and error.code == 404:
                    self._replace([])
                    return
                if not backoff.has_failed():
                    log.warning("A watch failed; retrying", path=self._path, error=str(error))
                await asyncio.sleep(backoff.failed(time.monotonic()))

    async def _list(self) -> str:
        listing = await self._cluster.request("GET", self._path, query=self._query, accept=METADATA_LIST)
        self._replace([each["metadata"] for each in listing.get("items") or []])
        return str(listing["metadata"]["resourceVersion"])

    def _replace(self, present: list[Object]) -> None:
        for uid in self._seen.keys() - {each["uid"] for each in present}:  # Deleted while we were away.
            self._report(self._seen[uid], gone=True)
        for each in present:
            if self._seen.get(each["uid"], {}).get("resourceVersion") != each["resourceVersion"]:
                self._report(each, gone=False)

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
        listing = await self._cluster.request("GET", self._path, query={"limit": "1"}, accept=METADATA_LIST)
        self._missed()
        return str(listing["metadata"]["resourceVersion"])

    def _report(self, metadata: Object, *, gone: bool) -> None:
        self._listener(metadata, gone)
