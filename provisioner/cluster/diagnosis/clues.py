"""Wakes a diagnosis when a pod or an Event below it changes. While all is healthy, neither kind is watched."""

import asyncio
import math
import time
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
        self._stirred_at: dict[str, float] = {}  # For each key that is followed: its last change, or else its start.
        self._due: set[str] = set()

    def follow(self, name: str, findings: Iterable[Finding], wake: Callable[[], None]) -> None:
        """Replaces what `name` followed before."""
        keys = {key for finding in findings for key in _keys(finding)}
        before = self._followers[name][0] if name in self._followers else set()
        for key in before - keys:
            self._by_key[key].discard(name)
            if not self._by_key[key]:
                del self._by_key[key], self._stirred_at[key]
        for key in keys:
            self._by_key[key].add(name)
            self._stirred_at.setdefault(key, time.monotonic())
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

    def is_quiet(self, finding: Finding, *, since: float) -> bool:
        """Whether all that is below it has been followed from that monotonic time on, and has not changed."""
        return all(self._stirred_at.get(key, math.inf) < since for key in _keys(finding))

    def _pod_changed(self, metadata: Object, _gone: bool) -> None:
        self._stir(pod_or_owner["uid"] for pod_or_owner in (metadata, *metadata.get("ownerReferences", ())))

    def _event_changed(self, metadata: Object, _gone: bool) -> None:
        # An Event is named after its object, and a suffix.
        self._stir(f"{metadata['namespace']}/{name}" for name in (metadata["name"].rpartition(".")[0], ""))

    def _wake_all(self) -> None:
        self._stir(self._by_key)

    def _stir(self, keys: Iterable[str]) -> None:
        for key in keys:
            if key in self._by_key:
                self._stirred_at[key] = time.monotonic()
                self._wake(*self._by_key[key])

    def _wake(self, *names: str) -> None:
        for name in set(names) - self._due:
            self._due.add(name)
            asyncio.get_running_loop().call_later(GATHER, self._fire, name)

    def _fire(self, name: str) -> None:
        self._due.discard(name)
        if name in self._followers:
            self._followers[name][1]()


def _keys(finding: Finding) -> set[str]:
    suspects = [part for part in finding.walk() if part.uid] if finding.state else []
    keys = {key for part in suspects for key in (part.uid, f"{part.ref.namespace or 'default'}/{part.ref.name}")}
    # A custom resource's workloads may be yet to come, so its whole namespace counts.
    return keys | {f"{part.ref.namespace}/" for part in suspects if is_custom(part.ref)}
