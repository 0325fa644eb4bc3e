"""Watches the objects that bundles have installed, and knows cheaply which of them may have drifted."""

import time
from collections.abc import Callable, Container, Iterable
from functools import partial
from typing import NamedTuple

from provisioner.api.interning import shared
from provisioner.api.manifests import Ref
from provisioner.api.names import KIND, OWNER_KIND, OWNER_NAME, Object
from provisioner.api.ownership import HELM_MANAGER
from provisioner.cluster.discovery import Resource
from provisioner.cluster.health import is_custom_group
from provisioner.cluster.watch import Watches
from provisioner.cluster.watch_health import WatchHealth

LINGER = 60.0  # A removal that waits for its objects has emptied its inventory, and asks again within this time.
_SELECTOR = f"{OWNER_KIND}={KIND}"
_ROLLOUT = "deployment.kubernetes.io/revision"  # Kubernetes sets it on every Deployment, as part of its status.


def fingerprint(metadata: Object) -> int:
    """Changes with anything that a manifest can set, and where there is a generation, not with the status."""
    labels = frozenset((metadata.get("labels") or {}).items())
    annotations = frozenset(pair for pair in (metadata.get("annotations") or {}).items() if pair[0] != _ROLLOUT)
    version = metadata.get("generation") or metadata["resourceVersion"]
    return hash((metadata["uid"], version, labels, annotations, frozenset(metadata.get("finalizers") or ())))


class Sighting(NamedTuple):
    """An object with our labels, as the watch last showed it. Each change makes a new one."""

    uid: str
    version: str
    fingerprint: int
    owner: str
    is_only_helms: bool
    is_deleting: bool = False


class _Watched(NamedTuple):
    resource: Resource
    health: WatchHealth
    asked_at: float

    @property
    def kind(self) -> tuple[str, str]:
        return self.resource.group, self.resource.kind


class Installed:
    def __init__(self, watches: Watches, wake: Callable[[str], None]) -> None:
        self._watches = watches
        self._wake = wake
        self._watched: dict[str, _Watched] = {}  # By path.
        self._sightings: dict[tuple[str, ...], Sighting] = {}
        self._broken: set[tuple[str, str]] = set()

    def watch(self, resource: Resource) -> None:
        if "watch" in resource.verbs:
            health = self._watches.ensure(path := resource.path(), _SELECTOR, partial(self._changed, resource))
            self._watched[path] = _Watched(resource, health, time.monotonic())

    def keep_only(self, kinds: Container[tuple[str, str]]) -> None:
        """End the watches of other groups and kinds, and of versions that another has replaced."""
        served = {watched.kind for watched in self._watched.values() if not watched.health.is_not_served}
        before = {watched.kind for watched in self._watched.values()}
        for path, watched in list(self._watched.items()):
            is_replaced = watched.health.is_not_served and watched.kind in served
            if (is_replaced or watched.kind not in kinds) and time.monotonic() > watched.asked_at + LINGER:
                self._watches.end(path, _SELECTOR)
                del self._watched[path]
        if ended := before - {watched.kind for watched in self._watched.values()}:
            self._sightings = {key: sighting for key, sighting in self._sightings.items() if key[:2] not in ended}

    def wake_for_broken_kinds(self) -> None:
        """Once for each failure. /readyz leaves out a custom kind, so only the status of its bundles can show it."""
        broken = {
            (resource.group, resource.kind)
            for resource, health, _ in self._watched.values()
            if health.failure and not health.is_not_served and is_custom_group(resource.group)
        }
        new, self._broken = broken - self._broken, broken
        if new:
            for owner in {sighting.owner for key, sighting in self._sightings.items() if key[:2] in new}:
                self._wake(owner)

    def problems(self) -> list[str]:
        """Of Kubernetes' own kinds. A broken custom one concerns only the bundles that have it."""
        return [
            failure
            for resource, health, _ in self._watched.values()
            if (failure := health.failure) and not (health.is_not_served or is_custom_group(resource.group))
        ]

    def is_failing(self, resource: Resource) -> bool:
        """Whether the sightings of this kind may be out of date."""
        return bool((watched := self._watched.get(resource.path())) and watched.health.failure)

    def is_not_served(self, resource: Resource) -> bool:
        return bool((watched := self._watched.get(resource.path())) and watched.health.is_not_served)

    def sighting(self, ref: Ref) -> Sighting | None:
        return self._sightings.get(ref.identity)

    def sightings(self, identities: Iterable[tuple[str, ...]]) -> list[Sighting | None]:
        return list(map(self._sightings.get, identities))

    def last_seen(self, ref: Ref) -> int | None:
        return sighting.fingerprint if (sighting := self.sighting(ref)) else None

    def is_only_helms(self, ref: Ref) -> bool:
        """Whether it was seen, and with no field from anyone else but in its status."""
        return sighting.is_only_helms if (sighting := self.sighting(ref)) else False

    def _changed(self, resource: Resource, metadata: Object, gone: bool) -> None:
        identity = Ref(resource.api_version, resource.kind, metadata.get("namespace", ""), metadata["name"]).identity
        owner, before = shared(metadata.get("labels", {}).get(OWNER_NAME, "")), self._sightings.get(identity)
        if gone and before and before.uid == metadata["uid"]:  # A new list may report a predecessor's end late.
            del self._sightings[identity]
        elif not gone:
            entries = metadata.get("managedFields", [])
            managers = {entry.get("manager") for entry in entries if entry.get("subresource") != "status"}
            self._sightings[identity] = Sighting(
                metadata["uid"],
                metadata["resourceVersion"],
                fingerprint(metadata),
                owner,
                managers == {HELM_MANAGER},
                "deletionTimestamp" in metadata,
            )
        if before and before.owner != owner:
            self._wake(before.owner)
        self._wake(owner)
