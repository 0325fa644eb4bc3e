"""Traces an object that has warning Events to its owners, once for all bundles.

It reads only metadata, with the controller's rights. What a warning says is read with the bundle's own.
"""

import asyncio
import contextvars
from collections.abc import Callable

import structlog

from provisioner import tasks
from provisioner.api.errors import ProvisionerError
from provisioner.api.manifests import Ref
from provisioner.cluster.client import METADATA, ApiError, Cluster
from provisioner.cluster.discovery import PATIENCE, Discovery
from provisioner.cluster.references.warning_events import Named, Subject, WarningEvents

log = structlog.get_logger()

MOST_GENERATIONS = 4
MOST_SUBJECTS = 5000  # Past it the oldest is forgotten.

Listener = Callable[[Named], None]  # Given each owner of the object.


class Lineage:
    def __init__(self, cluster: Cluster, events: WarningEvents) -> None:
        self._cluster = cluster
        self._discovery = Discovery(cluster)
        self._events = events
        self._listeners: dict[str, set[Listener]] = {}
        self._owners: dict[Subject, list[Named]] = {}
        self._owned: dict[Named, set[Subject]] = {}
        self._untraced: dict[Subject, None] = {}
        self._tracing: asyncio.Task[None] | None = None

    def follow(self, namespace: str, listener: Listener) -> None:
        is_new = namespace not in self._listeners
        self._listeners.setdefault(namespace, set()).add(listener)
        if is_new:
            self._events.follow(namespace, self._hear)
            for named in self._events.accused_in(namespace):
                self._hear(named)

    def unfollow(self, namespace: str, listener: Listener) -> None:
        self._listeners[namespace].discard(listener)
        if not self._listeners[namespace]:
            del self._listeners[namespace]
            self._events.unfollow(namespace, self._hear)

    def accused_below(self, owner: Named) -> list[Ref]:
        """What it owns that has warning Events."""
        owned = (subject.ref for subject in self._owned.get(owner, ()))
        return sorted({ref for ref in owned if self._events.subject(Named.of(ref))})

    async def close(self) -> None:
        await tasks.end(*filter(None, [self._tracing]))

    def _hear(self, named: Named) -> None:
        if not (subject := self._events.subject(named)):
            return
        if subject in self._owners:
            self._tell(subject)
        elif len(self._untraced) < MOST_SUBJECTS:
            self._untraced[subject] = None
            if self._tracing is None or self._tracing.done():
                self._tracing = asyncio.create_task(self._trace_all(), context=contextvars.Context())

    async def _trace_all(self) -> None:
        while self._untraced:
            subject = next(reversed(self._untraced))  # The newest first, so that a backlog delays no news.
            try:
                self._note(subject, await self._trace(subject))
            except ProvisionerError as error:  # Its next Event brings another try.
                log.debug("Cannot find the owners", object=str(subject.ref), error=str(error))
            del self._untraced[subject]

    async def _trace(self, subject: Subject) -> list[Named]:
        owners: list[Named] = []
        ref, path = await self._discovery.locate(subject.ref)
        while path and len(owners) < MOST_GENERATIONS:
            try:
                body = await self._cluster.request("GET", path, accept=METADATA, timeout=PATIENCE)
            except ApiError as error:
                if error.code != 404:
                    raise
                break
            if not (references := body["metadata"].get("ownerReferences")):
                break
            owner = max(references, key=lambda reference: bool(reference.get("controller")))
            ref, path = await self._discovery.locate(
                Ref(owner["apiVersion"], owner["kind"], ref.namespace, owner["name"])
            )
            owners.append(Named.of(ref))
        return owners

    def _note(self, subject: Subject, owners: list[Named]) -> None:
        self._owners[subject] = owners
        for owner in owners:
            self._owned.setdefault(owner, set()).add(subject)
        self._tell(subject)
        if len(self._owners) > MOST_SUBJECTS:
            oldest = next(iter(self._owners))
            for owner in set(self._owners.pop(oldest)):
                self._owned[owner].discard(oldest)
                if not self._owned[owner]:
                    del self._owned[owner]

    def _tell(self, subject: Subject) -> None:
        for listener in self._listeners.get(Named.of(subject.ref).events_namespace, ()):
            for owner in self._owners[subject]:
                listener(owner)
