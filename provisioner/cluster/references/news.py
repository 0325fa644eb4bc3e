"""Tells a bundle when something has changed that it did not install, and that one of its warnings rests on.

The watches have the controller's rights, so they only wake. What a warning says is read with the bundle's own.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from provisioner import tasks
from provisioner.api.names import Object
from provisioner.cluster.client import JSON, METADATA, METADATA_LIST, Cluster
from provisioner.cluster.discovery import Resource
from provisioner.cluster.references.kinds import EVENT, POD, Kind
from provisioner.cluster.references.lineage import Lineage
from provisioner.cluster.references.streams import Coverage, Stream
from provisioner.cluster.references.warning_events import WarningEvents
from provisioner.cluster.watch import version_of

MOST_NAMESPACES = 8  # For pods and Events. Other kinds change seldom, so one watch of the whole cluster serves.
ANY = "*"  # The subject that stands for any object's arrival, end or new spec.
_MOST_GENERATIONS = 10_000


class Topic(NamedTuple):
    resource: Resource
    namespace: str
    subject: str  # ANY, a name, an owner's UID, or a pod's label as key=value. For an Event, its object's name.


Listener = Callable[[Topic], None]


class News:
    def __init__(self, cluster: Cluster) -> None:
        self.warning_events = WarningEvents(cluster, MOST_NAMESPACES)
        self.lineage = Lineage(cluster, self.warning_events)
        self._cluster = cluster
        self._listeners: dict[Topic, set[Listener]] = {}
        self._coverage: dict[Resource, Coverage[_Changes]] = {}

    async def follow(self, topic: Topic, listener: Listener) -> None:
        """Whatever happens after this has returned is told."""
        resource = topic.resource
        if resource not in self._coverage:
            most = MOST_NAMESPACES if Kind(resource.group, resource.kind) in (POD, EVENT) else 0
            self._coverage[resource] = Coverage(most, partial(_Changes, self._cluster, self._listeners, resource))
        stream = self._coverage[resource].add(topic.namespace)
        try:
            await stream.started()
        finally:
            self._listeners.setdefault(topic, set()).add(listener)

    def unfollow(self, topic: Topic, listener: Listener) -> None:
        self._listeners[topic].discard(listener)
        if not self._listeners[topic]:
            del self._listeners[topic]
        coverage = self._coverage[topic.resource]
        coverage.remove(topic.namespace)
        if not coverage.streams:
            del self._coverage[topic.resource]

    async def close(self) -> None:
        streams = [stream for coverage in self._coverage.values() for stream in coverage.streams.values()]
        await tasks.end(*(stream.task for stream in (*streams, *self.warning_events.streams)))
        await self.lineage.close()


class _Changes(Stream):
    """It lists nothing, since a cluster may have any number of these."""

    def __init__(
        self, cluster: Cluster, listeners: dict[Topic, set[Listener]], resource: Resource, namespace: str
    ) -> None:
        self._cluster = cluster
        self._listeners = listeners
        self._resource = resource
        self._namespace = namespace
        self._kind = Kind(resource.group, resource.kind)
        self._generations: dict[str, int | None] = {}  # By UID, where ANY is followed.
        super().__init__(cluster, resource.path(namespace), {}, JSON if self._kind == EVENT else METADATA)

    async def catch_up(self) -> str:
        listing = await self._cluster.read_now(self._resource.path(self._namespace), {"limit": "1"}, METADATA_LIST)
        version = version_of(listing)
        self._generations.clear()
        self._tell(
            topic
            for topic in self._listeners
            if topic.resource == self._resource and self._namespace in ("", topic.namespace)
        )
        return version

    def hear(self, body: Object, gone: bool) -> None:
        metadata = body["metadata"]
        topic = partial(Topic, self._resource, metadata.get("namespace", ""))
        if self._kind == EVENT:
            subjects = [(body.get("involvedObject") or {}).get("name", "")]
        else:
            subjects = [metadata["name"], *(owner["uid"] for owner in metadata.get("ownerReferences") or ())]
        if self._kind == POD:
            subjects += [f"{key}={value}" for key, value in (metadata.get("labels") or {}).items()]
        if topic(ANY) in self._listeners and self._is_more_than_status(metadata, gone):
            subjects.append(ANY)
        self._tell(map(topic, subjects))

    def _is_more_than_status(self, metadata: Object, gone: bool) -> bool:
        before, generation = self._generations.pop(metadata["uid"], None), metadata.get("generation")
        if not gone and len(self._generations) < _MOST_GENERATIONS:
            self._generations[metadata["uid"]] = generation
        return gone or self._kind == POD or generation is None or generation != before

    def _tell(self, topics: Iterable[Topic]) -> None:
        for topic in topics:
            for listener in self._listeners.get(topic, ()):
                listener(topic)
