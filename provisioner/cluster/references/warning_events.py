"""Knows which objects have warning Events, so that nobody needs to ask for the Events of all the others."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from provisioner.api.interning import shared
from provisioner.api.manifests import Ref
from provisioner.api.names import KIND, Object
from provisioner.cluster.client import JSON, Cluster, items_of
from provisioner.cluster.references.streams import Coverage, Stream
from provisioner.cluster.watch import version_of

MOST_EVENTS = 50_000  # For one watch. Past it the oldest is forgotten.
# A pod's Events are for the diagnosis, and a bundle's own say what its status does.
_QUERY = {"fieldSelector": f"type=Warning,involvedObject.kind!=Pod,involvedObject.kind!={KIND}"}


class Named(NamedTuple):
    """An object as an Event names it, which is not always with its API group."""

    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, ref: Ref) -> "Named":
        return cls(ref.kind, ref.namespace, ref.name)

    @property
    def events_namespace(self) -> str:
        return self.namespace or "default"


class Subject(NamedTuple):
    """The object of an Event."""

    ref: Ref
    uid: str


Listener = Callable[[Named], None]


class WarningEvents:
    def __init__(self, cluster: Cluster, most_namespaces: int) -> None:
        self._listeners: dict[str, set[Listener]] = {}
        self._coverage = Coverage(most_namespaces, partial(_Index, cluster, self._listeners))

    @property
    def streams(self) -> Iterable[Stream]:
        return self._coverage.streams.values()

    def follow(self, namespace: str, listener: Listener) -> None:
        self._listeners.setdefault(namespace, set()).add(listener)
        self._coverage.add(namespace)

    def unfollow(self, namespace: str, listener: Listener) -> None:
        self._listeners[namespace].discard(listener)
        if not self._listeners[namespace]:
            del self._listeners[namespace]
        self._coverage.remove(namespace)

    async def started(self, namespace: str) -> None:
        if index := self._coverage.of(namespace):
            await index.started()

    def subject(self, named: Named) -> Subject | None:
        """None unless it has warning Events, in a namespace that is followed."""
        index = self._coverage.of(named.events_namespace)
        return index.subjects.get(named.events_namespace, {}).get(named) if index else None

    def accused_in(self, namespace: str) -> list[Named]:
        return list(index.subjects.get(namespace, ())) if (index := self._coverage.of(namespace)) else []


class _Index(Stream):
    def __init__(self, cluster: Cluster, listeners: dict[str, set[Listener]], namespace: str) -> None:
        self.subjects: dict[str, dict[Named, Subject]] = {}  # By the namespace of their Events.
        self._counts: Counter[Named] = Counter()
        self._cluster = cluster
        self._listeners = listeners
        self._path = f"/api/v1/namespaces/{namespace}/events" if namespace else "/api/v1/events"
        self._events: dict[str, tuple[Named, str]] = {}  # By UID: its object, and its version.
        super().__init__(cluster, self._path, _QUERY, JSON)

    async def catch_up(self) -> str:
        unseen, token = set(self._events), ""
        while True:
            page = await self._cluster.read_now(self._path, {**_QUERY, "limit": "500", "continue": token})
            version = version_of(page)
            for event in items_of(page, self._path):
                unseen.discard(event["metadata"]["uid"])
                self.hear(event, gone=False)
            if not (token := page["metadata"].get("continue")):
                break
        for uid in unseen:
            self._forget(uid)
        return version

    def hear(self, body: Object, gone: bool) -> None:
        uid, version = body["metadata"]["uid"], body["metadata"]["resourceVersion"]
        before = self._forget(uid)
        if gone:  # That is no recovery, so it is no news.
            return
        involved = body.get("involvedObject") or {}
        named = Named(*(shared(involved.get(key, "")) for key in Named._fields))
        self._events[uid] = named, version
        self._counts[named] += 1
        subject = Subject(Ref(shared(involved.get("apiVersion") or "v1"), *named), involved.get("uid", ""))
        self.subjects.setdefault(named.events_namespace, {})[named] = subject
        if len(self._events) > MOST_EVENTS:
            self._forget(next(iter(self._events)))
        if version != before:
            for listener in self._listeners.get(named.events_namespace, ()):
                listener(named)

    def _forget(self, uid: str) -> str | None:
        """Return the version that was known."""
        if uid not in self._events:
            return None
        named, version = self._events.pop(uid)
        self._counts[named] -= 1
        if not self._counts[named]:
            subjects = self.subjects[named.events_namespace]
            del self._counts[named], subjects[named]
            if not subjects:
                del self.subjects[named.events_namespace]
        return version
