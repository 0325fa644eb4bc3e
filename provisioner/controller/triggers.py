"""Everything that can change a bundle's fate ends here, as a name on the queue."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from provisioner import tasks
from provisioner.api.names import (
    APPROVE,
    IGNORE_DEPENDENTS,
    PRUNE,
    REFRESH,
    REMOVE_IN_USE,
    RETRY,
    ROLLBACK,
    STATE,
    Object,
)
from provisioner.api.order import Node
from provisioner.api.shard import Shard
from provisioner.api.spec import Bundle
from provisioner.cluster.client import Cluster
from provisioner.cluster.diagnosis.clues import Clues
from provisioner.cluster.installed import Installed
from provisioner.cluster.own_state import INVENTORY_PREFIX
from provisioner.cluster.references.news import News
from provisioner.cluster.watch import Watches
from provisioner.cluster.watch_health import WatchHealth
from provisioner.controller.bundle_watch import BundleWatch
from provisioner.controller.neighbours import Neighbours
from provisioner.controller.queue import Queue
from provisioner.controller.tracked import Tracked
from provisioner.sources.fetcher import Fetcher

SWEEP_SECONDS = 10.0


class _Essence(NamedTuple):
    """What calls for a pass when it changes. Our own writes, to the status and the finalizers, change none of it."""

    uid: str
    generation: int
    deleting: bool
    requests: tuple[str | None, ...]
    rollback: str | None

    @classmethod
    def of(cls, metadata: Object) -> "_Essence":
        annotations = metadata.get("annotations", {})
        requests = tuple(map(annotations.get, (RETRY, REFRESH, IGNORE_DEPENDENTS, PRUNE, APPROVE, REMOVE_IN_USE)))
        return cls(
            metadata["uid"],
            metadata["generation"],
            "deletionTimestamp" in metadata,
            requests,
            annotations.get(ROLLBACK),
        )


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
        self._bundles = BundleWatch(cluster, self._bundle_changed)
        self._essential: list[WatchHealth] = [self._bundles.health]
        self._tasks: list[asyncio.Task[Any]] = []
        self._seen: dict[str, _Essence] = {}  # The bundles of this shard.
        self._reported: set[str] = set()  # Those of them that have had a status.
        self._renamed: dict[str, tuple[str, str]] = {}  # The namespace and the name of each release with a releaseName.
        self._by_release: defaultdict[tuple[str, str], set[str]] = defaultdict(set)  # The same, the other way round.
        self.clues = Clues(self._watches)
        self.news = News(cluster)
        self.installed = Installed(self._watches, self._wake_known)
        self.neighbours = Neighbours(self._wake)
        self.secret_changed: Callable[[str], None] = lambda name: None  # For what reads a Secret outside any pass.

    async def start(self, reclaim_signals: Callable[[], None] = lambda: None) -> list[asyncio.Task[Any]]:
        """Return tasks that are never to end. `reclaim_signals` is called whenever kopf has taken them over."""
        system, require = f"/api/v1/namespaces/{self._fetcher.context.system_namespace}", self._watches.require
        self._essential += [
            require("/api/v1/secrets", "owner=helm", self._release_changed),
            require(f"{system}/configmaps", f"{STATE}=inventory", self._inventory_changed),
            require(f"{system}/configmaps", f"!{STATE}", partial(self._reference_changed, "ConfigMap")),
            require(f"{system}/secrets", "", partial(self._reference_changed, "Secret")),
            require("/api/v1/namespaces", "", self._namespace_changed),
        ]
        self._tasks = [asyncio.create_task(self._bundles.run(reclaim_signals)), asyncio.create_task(self._sweep())]
        return self._tasks

    async def listed(self) -> None:
        """Wait until every bundle has been seen, since a removal must know all its dependents."""
        await self._bundles.listed.wait()

    def problems(self) -> list[str]:
        return [health.problem for health in self._essential if health.problem] + self.installed.problems()

    async def close(self) -> None:
        await asyncio.gather(tasks.end(*self._tasks), self._watches.close(), self.news.close())

    def is_superseded(self, bundle: Bundle) -> bool:
        """Whether the watch has since seen a newer spec, a request to roll back, a deletion, or a change of shard."""
        seen = self._seen.get(bundle.name)
        if seen is None or seen.uid != bundle.uid or seen.generation > bundle.generation:
            return True
        return seen.rollback not in (None, bundle.annotations.get(ROLLBACK))

    def served(self) -> list[Node]:
        return [node for name in self._seen if (node := self.neighbours.graph.nodes.get(name))]

    def wake_all(self) -> None:
        for node in self.served():
            (self._queue.add_later if node.ready else self._queue.add)(node.name)

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            inventories = filter(None, (tracked.inventory.inventory for tracked in self._tracked.values()))
            self.installed.keep_only({kind for inventory in inventories for kind in inventory.objects.kinds})
            self.installed.wake_for_broken_kinds()
            if not self._queue.paused:
                for name in self._seen.keys() - self._tracked.keys():  # A false 404 makes a pass forget its bundle.
                    self._queue.add_later(name)

    def _wake(self, name: str) -> None:
        if name in self._seen and not self._queue.paused:  # All are woken when the pause ends.
            self._queue.add(name)

    def _wake_known(self, name: str) -> None:
        if name in self._tracked and not self._tracked[name].state.executor.is_acting:
            self._wake(name)

    def _bundle_changed(self, body: Object, gone: bool) -> None:
        metadata = body["metadata"]
        name = metadata["name"]
        self._index_release(name, {} if gone else body["spec"])
        self.neighbours.changed(name, None if gone else Node.of(body))
        if gone or not (Bundle(body).is_ours and self._shard.includes(body)):
            self._wake(name)  # To be forgotten.
            self._seen.pop(name, None)
        elif self._seen.get(name) != (essence := _Essence.of(metadata)) or (
            name in self._reported and not body.get("status")
        ):
            self._seen[name] = essence
            self._wake(name)
        (self._reported.add if name in self._seen and body.get("status") else self._reported.discard)(name)
        if name in self._tracked:
            self._tracked[name].state.executor.reconsider()

    def _index_release(self, name: str, spec: Object) -> None:
        if place := self._renamed.pop(name, None):
            self._by_release[place].discard(name)
            if not self._by_release[place]:
                del self._by_release[place]
        if spec.get("releaseName"):
            place = self._renamed[name] = spec["installNamespace"], spec["releaseName"]
            self._by_release[place].add(name)

    def _reference_changed(self, kind: str, metadata: Object, _gone: bool) -> None:
        name = metadata["name"]
        self._fetcher.forget((kind, name))
        if kind == "Secret":
            self.secret_changed(name)
        for bundle, tracked in self._tracked.items():
            source = tracked.state.source
            if source.follower.reads((kind, name)):
                source.follower.invalidate()
                self._wake(bundle)
            elif (kind, name) in source.values_from:
                self._wake(bundle)

    def _namespace_changed(self, metadata: Object, _gone: bool) -> None:
        for bundle, tracked in self._tracked.items():
            if tracked.namespace == metadata["name"]:
                self._wake(bundle)

    def _release_changed(self, metadata: Object, gone: bool) -> None:
        place = namespace, release = metadata["namespace"], metadata["labels"].get("name", "")
        for name in [*self._by_release.get(place, ()), *([] if release in self._renamed else [release])]:
            tracked = self._tracked.get(name)
            is_its = tracked is not None and tracked.namespace == namespace
            if tracked and is_its and tracked.releases.notice(metadata["uid"], metadata["resourceVersion"], gone=gone):
                self._wake_known(name)

    def _inventory_changed(self, metadata: Object, gone: bool) -> None:
        name = metadata["name"].removeprefix(INVENTORY_PREFIX)
        if gone and name in self._tracked:
            self._tracked[name].inventory.was_deleted = True
            self._wake(name)
