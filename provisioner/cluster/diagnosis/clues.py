"""Wakes a diagnosis when a pod or an Event below it changes. While all is healthy, neither kind is watched."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable

from provisioner.api.names import Object
from provisioner.cluster.diagnosis.finding import Finding
from provisioner.cluster.health import is_custom
from provisioner.cluster.watch import Watches

GATHER = 0.2  # Fifty pods change at once, and one look serves for all.
_PODS, _EVENTS = "/api/v1/pods", "/api/v1/events"


class Clues:
    def __init__(self, watches: Watches) -> None:
        self._watches = watches
        self._followers: dict[str, tuple[set[str], Callable[[], None]]] = {}
        self._by_key: defaultdict[str, set[str]] = defaultdict(set)
        self._due: set[str] = set()

    def follow(self, name: str, findings: Iterable[Finding], wake: Callable[[], None]) -> None:
        """Replaces what `name` followed before."""
        suspects = [part for finding in findings if finding.state for part in finding.walk() if part.uid]
        keys = {key for part in suspects for key in (part.uid, f"{part.ref.namespace or 'default'}/{part.ref.name}")}
        # A custom resource's workloads may be yet to come, so its whole namespace counts.
        keys |= {f"{part.ref.namespace}/" for part in suspects if is_custom(part.ref)}
        before = self._followers[name][0] if name in self._followers else set()
        for key in before - keys:
            self._by_key[key].discard(name)
            if not self._by_key[key]:
                del self._by_key[key]
        for key in keys:
            self._by_key[key].add(name)
        if keys:
            self._followers[name] = keys, wake
            self._watches.follow(_PODS, self._pod_changed, self._wake_all)
            self._watches.follow(_EVENTS, self._event_changed, self._wake_all)
            if keys - before:  # They may have changed between the read and now.
                self._wake(name)
        elif self._followers.pop(name, None) and not self._followers:
            self._watches.unfollow(_PODS)
            self._watches.unfollow(_EVENTS)

    def drop(self, name: str) -> None:
        self.follow(name, (), lambda: None)

    def _pod_changed(self, metadata: Object, _gone: bool) -> None:
        for pod_or_owner in (metadata, *metadata.get("ownerReferences", ())):
            self._wake(*self._by_key.get(pod_or_owner["uid"], ()))

    def _event_changed(self, metadata: Object, _gone: bool) -> None:
        # An Event is named after its object, and a suffix.
        for name in (metadata["name"].rpartition(".")[0], ""):
            self._wake(*self._by_key.get(f"{metadata['namespace']}/{name}", ()))

    def _wake_all(self) -> None:
        self._wake(*self._followers)

    def _wake(self, *names: str) -> None:
        for name in set(names) - self._due:
            self._due.add(name)
            asyncio.get_running_loop().call_later(GATHER, self._fire, name)

    def _fire(self, name: str) -> None:
        self._due.discard(name)
        if name in self._followers:
            self._followers[name][1]()
