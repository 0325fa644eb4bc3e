"""Watches that run only while someone listens, and only in the namespaces that matter."""

import asyncio
import contextvars
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Generic, TypeVar

from provisioner import tasks
from provisioner.api.names import Object
from provisioner.cluster.client import Cluster
from provisioner.cluster.watch import keep_watching, scopes
from provisioner.cluster.watch_health import WatchHealth

FIRST_LIST = 2.0  # A watch that is slower to start calls for another look when it has.


class Stream:
    def __init__(self, cluster: Cluster, path: str, query: Mapping[str, str], accept: str) -> None:
        self._health = WatchHealth(path)
        self._has_tried = asyncio.Event()
        watching = keep_watching(cluster, path, query, accept, self._health, self._begin, self.hear)
        self.task = asyncio.create_task(watching, context=contextvars.Context())

    async def started(self) -> None:
        if not self._has_tried.is_set():
            await tasks.wait_for_event(self._has_tried, FIRST_LIST)
            self._has_tried.set()

    async def catch_up(self) -> str:
        """Make up for what was not heard, and return the version to go on from."""
        raise NotImplementedError

    def hear(self, body: Object, gone: bool) -> None:
        raise NotImplementedError

    async def _begin(self) -> str:
        try:
            return await self.catch_up()
        finally:
            self._has_tried.set()


_S = TypeVar("_S", bound=Stream)


class Coverage(Generic[_S]):
    """The streams of one kind: one for each wanted namespace, or past `most` of them one for the whole cluster."""

    def __init__(self, most: int, start: Callable[[str], _S]) -> None:
        self._most = most
        self._start = start
        self._wanted: Counter[str] = Counter()
        self.streams: dict[str, _S] = {}  # By namespace. "" is the whole cluster.

    def of(self, namespace: str) -> _S | None:
        return self.streams.get("") or self.streams.get(namespace)

    def add(self, namespace: str) -> _S:
        self._wanted[namespace] += 1
        self._adjust()
        return self.streams.get("") or self.streams[namespace]

    def remove(self, namespace: str) -> None:
        self._wanted[namespace] -= 1
        if not self._wanted[namespace]:
            del self._wanted[namespace]
            self._adjust()

    def _adjust(self) -> None:
        wanted = scopes(self._wanted, self.streams, self._most)
        for namespace in self.streams.keys() - wanted:
            self.streams.pop(namespace).task.cancel()
        for namespace in wanted - self.streams.keys():
            self.streams[namespace] = self._start(namespace)
