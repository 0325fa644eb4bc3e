"""Wakes a diagnosis when a pod or an Event below it changes. They are watched only where something is unhealthy."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from provisioner.api.names import Object
from provisioner.cluster.diagnosis.finding import Finding
from provisioner.cluster.health import is_custom
from provisioner.cluster.watch import Watches

GATHER = 0.2  # Fifty pods change at once, and one look serves for all.
MOST_NAMESPACES = 16  # Each watch holds a connection, so past this one watch of the whole cluster serves for all.
_PODS, _EVENTS = "/api/v1{}/pods", "/api/v1{}/events"
_OPERATORS_OWN = (
    "/apis/apps/v1{}/deployments",
    "/apis/apps/v1{}/statefulsets",
    "/apis/apps/v1{}/daemonsets",
    "/apis/batch/v1{}/jobs",
)


class _Key(NamedTuple):
    collection: str
    namespace: str
    subject: str  # For Events the name of their object, and otherwise the UID of an object or of its owner.


class Clues:
    def __init__(self, watches: Watches) -> None:
        self._watches = watches
        self._followers: dict[str, tuple[set[_Key], Callable[[], None]]] = {}
        self._by_key: defaultdict[_Key, set[str]] = defaultdict(set)
        self._stirred_at: dict[_Key, float] = {}  # For each key that is followed: its last change, or else its start.
        self._keys: defaultdict[str, dict[str, set[_Key]]] = defaultdict(dict)  # By collection and namespace.
        self._watched: defaultdict[str, set[str]] = defaultdict(set)  # By collection. "" is the whole cluster.
        self._due: set[str] = set()

    def follow(self, name: str, findings: Iterable[Finding], wake: Callable[[], None]) -> None:
        """Replaces what `name` followed before."""
        keys = {key for finding in findings for key in _keys(finding)}
        before = self._followers.pop(name)[0] if name in self._followers else set()
        for key in before - keys:
            self._remove(key, name)
        for key in keys - before:
            self._add(key, name)
        for collection in {key.collection for key in keys ^ before}:
            self._watch(collection)
        if keys:
            self._followers[name] = keys, wake
        if keys - before:  # They may have changed between the read and now.
            self._wake(name)

    def drop(self, name: str) -> None:
        self.follow(name, (), lambda: None)

    def is_quiet(self, finding: Finding, *, since: float) -> bool:
        """Whether all that is below it has been followed from that monotonic time on, and has not changed."""
        return all(self._stirred_at.get(key, math.inf) < since for key in _keys(finding))

    def _add(self, key: _Key, name: str) -> None:
        self._by_key[key].add(name)
        self._stirred_at.setdefault(key, time.monotonic())
        self._keys[key.collection].setdefault(key.namespace, set()).add(key)

    def _remove(self, key: _Key, name: str) -> None:
        self._by_key[key].discard(name)
        if not self._by_key[key]:
            del self._by_key[key], self._stirred_at[key]
            by_namespace = self._keys[key.collection]
            by_namespace[key.namespace].discard(key)
            if not by_namespace[key.namespace]:
                del by_namespace[key.namespace]

    def _watch(self, collection: str) -> None:
        namespaces, watched = self._keys[collection], self._watched[collection]
        most = MOST_NAMESPACES // 2 if "" in watched else MOST_NAMESPACES  # A number on the edge restarts nothing.
        wanted = self._watched[collection] = {""} if len(namespaces) > most else set(namespaces)
        for namespace in watched - wanted:
            self._watches.unfollow(_path(collection, namespace))
        for namespace in wanted - watched:
            missed = partial(self._missed, collection, namespace)
            self._watches.follow(_path(collection, namespace), partial(self._changed, collection), missed)

    def _changed(self, collection: str, metadata: Object, _gone: bool) -> None:
        if collection == _EVENTS:  # An Event is named after its object, and a suffix.
            subjects = [metadata["name"].rpartition(".")[0]]
        else:
            subjects = [subject["uid"] for subject in (metadata, *metadata.get("ownerReferences", ()))]
        self._stir(_Key(collection, metadata["namespace"], subject) for subject in subjects)

    def _missed(self, collection: str, watched: str) -> None:
        for namespace, keys in self._keys[collection].items():
            if watched in ("", namespace):
                self._stir(keys)

    def _stir(self, keys: Iterable[_Key]) -> None:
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


def _path(collection: str, namespace: str) -> str:
    return collection.format(f"/namespaces/{namespace}" if namespace else "")


def _keys(finding: Finding) -> set[_Key]:
    keys = set()
    for part in finding.walk() if finding.state else ():
        if part.uid:
            namespace = part.ref.namespace
            keys.add(_Key(_EVENTS, namespace or "default", part.ref.name))
            # A custom resource's workloads may be yet to come, and no other watch shows them.
            owned = (_PODS, *_OPERATORS_OWN) if is_custom(part.ref) else (_PODS,)
            keys |= {_Key(collection, namespace, part.uid) for collection in owned if namespace}
    return keys
