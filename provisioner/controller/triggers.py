"""Everything that can change a bundle's fate ends here, as a name on the queue.

kopf's `on.event` is the only handler in use. Its change handlers copy the spec into an annotation, and hold
back a newer spec while they run.
"""

import asyncio
import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import aiohttp
import kopf

from provisioner import tasks
from provisioner.api.names import (
    COLLECTION,
    GROUP,
    IGNORE_DEPENDENTS,
    PLURAL,
    PRUNE,
    RETRY,
    STATE,
    VERSION,
    Object,
)
from provisioner.api.order import Node
from provisioner.api.shard import Shard
from provisioner.api.spec import Bundle
from provisioner.cluster.client import Cluster
from provisioner.cluster.diagnosis.clues import Clues
from provisioner.cluster.installed import Installed
from provisioner.cluster.own_state import INVENTORY_PREFIX
from provisioner.cluster.watch import Watches
from provisioner.controller.neighbours import Neighbours
from provisioner.controller.queue import Queue
from provisioner.controller.tracked import Tracked
from provisioner.sources.fetcher import Fetcher


class _Essence(NamedTuple):
    """What calls for a pass when it changes. Our own writes, to the status and the finalizers, change none of it."""

    uid: str
    generation: int
    deleting: bool
    requests: tuple[str | None, ...]


class _NoDiffs(kopf.DiffBaseStorage):
    """kopf copies each object that it sees, for change handlers that we do not have. That was a tenth of our CPU."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


class Triggers:
    def __init__(
        self, cluster: Cluster, fetcher: Fetcher, tracked: Mapping[str, Tracked], queue: Queue, shard: Shard
    ) -> None:
        self._cluster = cluster
        self._fetcher = fetcher
        self._tracked = tracked
        self._queue = queue
        self._shard = shard
        self._watches = Watches(cluster)
        self._tasks: list[asyncio.Task[Any]] = []
        self._seen: dict[str, _Essence] = {}  # The bundles of this shard.
        self._reported: set[str] = set()  # Those of them that have had a status.
        self.clues = Clues(self._watches)
        self.installed = Installed(self._watches, self._wake_known)
        self.neighbours = Neighbours(self._wake)

    async def start(self) -> list[asyncio.Task[Any]]:
        """Return kopf's tasks, of which one ends only if kopf gives up. kopf takes over SIGINT and SIGTERM."""
        async for body in self._cluster.pages(COLLECTION):  # A removal must know every dependent from the start.
            self._bundle_changed(body, gone=False)
        self._watches.ensure("/api/v1/secrets", "owner=helm", self._release_changed)
        inventories = f"/api/v1/namespaces/{self._fetcher.context.system_namespace}/configmaps"
        self._watches.ensure(inventories, f"{STATE}=inventory", self._inventory_changed)
        registry, settings = self._registry(), self._settings()
        self._tasks = list(
            await kopf.spawn_tasks(registry=registry, settings=settings, clusterwide=True, standalone=True)
        )
        return self._tasks

    async def close(self) -> None:
        await asyncio.gather(tasks.end(*self._tasks), self._watches.close())

    def is_superseded(self, bundle: Bundle) -> bool:
        """Whether the watch has since seen a newer spec, a deletion, or a move to another shard."""
        seen = self._seen.get(bundle.name)
        return seen is None or seen.uid != bundle.uid or seen.generation > bundle.generation

    def served(self) -> list[Node]:
        return [node for name in self._seen if (node := self.neighbours.graph.nodes.get(name))]

    def wake_all(self) -> None:
        for node in self.served():
            (self._queue.add_later if node.ready else self._queue.add)(node.name)

    def _wake(self, name: str) -> None:
        if name in self._seen and not self._queue.paused:  # All are woken when the pause ends.
            self._queue.add(name)

    def _wake_known(self, name: str) -> None:
        if name in self._tracked and not self._tracked[name].state.executor.is_acting:
            self._wake(name)

    def _bundle_changed(self, body: Object, gone: bool) -> None:
        metadata = body["metadata"]
        name = metadata["name"]
        self.neighbours.changed(name, None if gone else Node.of(body))
        requests = tuple(map(metadata.get("annotations", {}).get, (RETRY, IGNORE_DEPENDENTS, PRUNE)))
        essence = _Essence(metadata["uid"], metadata["generation"], "deletionTimestamp" in metadata, requests)
        if gone or not (Bundle(body).is_ours and self._shard.serves(metadata.get("labels", {}))):
            self._wake(name)  # To be forgotten.
            self._seen.pop(name, None)
        elif self._seen.get(name) != essence or (name in self._reported and not body.get("status")):
            self._seen[name] = essence
            self._wake(name)
        (self._reported.add if name in self._seen and body.get("status") else self._reported.discard)(name)
        if name in self._tracked:
            self._tracked[name].state.executor.reconsider()

    def _reference_changed(self, kind: str, name: str) -> None:
        self._fetcher.forget((kind, name))
        for bundle, tracked in self._tracked.items():
            source = tracked.state.source
            if source.follower.reads((kind, name)):
                source.follower.invalidate()
                self._wake(bundle)
            elif (kind, name) in source.values_from:
                self._wake(bundle)

    def _namespace_changed(self, name: str) -> None:
        for bundle, tracked in self._tracked.items():
            if tracked.namespace == name:
                self._wake(bundle)

    def _release_changed(self, metadata: Object, gone: bool) -> None:
        name = metadata["labels"].get("name", "")
        tracked = self._tracked.get(name)
        if not tracked or tracked.namespace != metadata["namespace"]:
            return
        if tracked.releases.notice(metadata["uid"], metadata["resourceVersion"], gone=gone):
            self._wake_known(name)

    def _inventory_changed(self, metadata: Object, gone: bool) -> None:
        name = metadata["name"].removeprefix(INVENTORY_PREFIX)
        if gone and name in self._tracked:
            self._tracked[name].inventory.was_deleted = True
            self._wake(name)

    def _registry(self) -> kopf.OperatorRegistry:
        registry = kopf.OperatorRegistry()

        @kopf.on.login(registry=registry)
        async def login(**_: Any) -> kopf.AiohttpSession:
            return kopf.AiohttpSession(server=self._cluster.configuration.host, aiohttp_session=self._session())

        @kopf.on.event(GROUP, VERSION, PLURAL, registry=registry)
        async def bundle(event: Any, **_: Any) -> None:
            self._bundle_changed(event["object"], event["type"] == "DELETED")

        @kopf.on.event("", "v1", "secrets", registry=registry)
        @kopf.on.event("", "v1", "configmaps", registry=registry)
        async def reference(resource: Any, name: Any, **_: Any) -> None:
            self._reference_changed(resource.kind, name)

        @kopf.on.event("", "v1", "namespaces", registry=registry)
        async def namespace(name: Any, **_: Any) -> None:
            self._namespace_changed(name)

        return registry

    def _settings(self) -> kopf.OperatorSettings:
        settings = kopf.OperatorSettings()
        settings.posting.enabled = False
        settings.persistence.diffbase_storage = _NoDiffs()
        settings.scanning.disabled = True
        settings.process.ultimate_exiting_timeout = None
        settings.networking.error_backoffs = itertools.repeat(1.0)  # By default it exits after a minute's outage.
        settings.networking.connect_timeout = 10
        settings.queueing.idle_timeout = 0.5
        for plural in ("secrets", "configmaps"):
            settings.watching.field_selectors["", "v1", plural] = (
                f"metadata.namespace={self._fetcher.context.system_namespace}"
            )
        settings.watching.label_selectors["", "v1", "configmaps"] = f"!{STATE}"
        return settings

    def _session(self) -> aiohttp.ClientSession:
        """kopf gets the same credentials as everything else, renewed in the same way."""
        configuration = self._cluster.configuration

        async def authorize(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
            request.headers.update(await self._cluster.login.credentials())
            request.server_hostname = configuration.tls_server_name
            return await send(request)

        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._cluster.tls),
            middlewares=[authorize],
            proxy=self._cluster.proxy,
        )
