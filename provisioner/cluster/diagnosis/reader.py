"""The reads of one look at the cluster. Each is made once, and one that is forbidden finds nothing."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.cluster.client import JSON, ApiError, Cluster
from provisioner.cluster.diagnosis.evidence import event_time
from provisioner.cluster.diagnosis.lookup import Lookup


class Reader:
    def __init__(self, cluster: Cluster) -> None:
        self.refusals: list[str] = []
        self._cluster = cluster
        self._answers: dict[tuple[object, ...], list[Object]] = {}
        self._lookups: dict[tuple[str, str], Lookup] = {}
        self._forbidden: set[str] = set()

    def is_forbidden(self, path: str) -> bool:
        return path in self._forbidden

    async def get(self, path: str) -> Object | None:
        async def read() -> list[Object]:
            return list(filter(None, [await self._cluster.get(path)]))

        if (path,) not in self._answers:
            self._answers[path,] = await self._if_allowed(path, read)
        return next(iter(self._answers[path,]), None)

    async def items(self, path: str, *, accept: str = JSON, **query: str) -> list[Object]:
        if (key := (path, accept, *query.items())) not in self._answers:
            read = partial(self._cluster.items, path, accept=accept, **query)
            self._answers[key] = await self._if_allowed(path, read)
        return self._answers[key]

    async def find(self, path: str, field: str, value: str) -> list[Object]:
        lookup = self._lookups.setdefault((path, field), Lookup(self._cluster, path, field))
        return await self._if_allowed(path, partial(lookup.find, value))

    async def events(self, ref: Ref, live: Object) -> list[Object]:
        """Oldest first."""
        return in_order(await self.find(_events_path(ref), "involvedObject.uid", live["metadata"]["uid"]))

    async def last_events(self, ref: Ref) -> list[Object]:
        """Those of the last object that had this name, oldest first. They outlive it by an hour."""
        named = await self.find(_events_path(ref), "involvedObject.name", ref.name)
        events = in_order(event for event in named if event["involvedObject"].get("kind") == ref.kind)
        return [
            event for event in events if event["involvedObject"].get("uid") == events[-1]["involvedObject"].get("uid")
        ]

    async def _if_allowed(self, path: str, read: Callable[[], Awaitable[list[Object]]]) -> list[Object]:
        try:
            return [] if path in self._forbidden else await read()
        except ApiError as error:
            if error.code != 403:
                raise
            self._forbidden.add(path)
            self.refusals.append(str(error))
            return []


def in_order(events: Iterable[Object]) -> list[Object]:
    """Times have whole seconds; within one, the store's order decides."""
    return sorted(
        ({"reason": "", **event} for event in events),
        key=lambda event: (int(event_time(event)), event["metadata"]["resourceVersion"].zfill(20)),
    )


def _events_path(ref: Ref) -> str:
    return f"/api/v1/namespaces/{ref.namespace or 'default'}/events"
