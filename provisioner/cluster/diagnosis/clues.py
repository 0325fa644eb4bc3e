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
from provisioner.cluster.discovery import Resource
from provisioner.cluster.health import is_custom
from provisioner.cluster.watch import Watches, scopes

GATHER = 0.2  # Fifty pods change at once, and one look serves for all.
MOST_NAMESPACES = 16  # Each watch holds a connection, so past this one watch of the whole cluster serves for all.
_PODS, _EVENTS = "/api/v1{}/pods", "/api/v1{}/events"
_OPERATORS_OWN = (
    "/apis/apps/v1{}/deployments",
    "/apis/apps/v1{}/statefulsets",
    "/apis/apps/v1{}/daemonsets",
    "/apis/batch/v1{}/jobs",
    "/api/v1{}/persistentvolumeclaims",
    "/api/v1{}/services",
)


class _Key(NamedTuple):
    collection: str
    namespace: str  # Empty for any.
    subject: str  # For Events the name of their object, and otherwise the UID of an object or of its owner.


class Unlabelled(NamedTuple):
    """An installed object that the usual watches miss, since a run of Helm by hand has taken our labels off it."""

    resource: Resource
    namespace: str
    uid: str


class Clues:
    def __init__(self, watches: Watches) -> None:
        self._watches = watches
        self._followers: dict[str, tuple[set[_Key], Callable[[], None]]] = {}
        self._by_key: defaultdict[_Key, set[str]] = defaultdict(set)
        self._stirred_at: dict[_Key, float] = {}  # For each key that is followed: its last change, or else its start.
        self._keys: defaultdict[str, dict[str, set[_Key]]] = defaultdict(dict)  # By collection and namespace.
        self._watched: defaultdict[str, set[str]] = defaultdict(set)  # By collection. "" is the whole cluster.
        self._due: set[str] = set()
        self._routine: dict[_Key, frozenset[str]] = {}  # The names of the Events that tell nothing by recurring.

    def follow(
        self, name: str, findings: Iterable[Finding], wake: Callable[[], None], unlabelled: Iterable[Unlabelled] = ()
    ) -> None:
        """Replaces what `name` followed before."""
        findings = list(findings)
        keys = {key for finding in findings for key in _keys(finding)} | set(map(_own_key, unlabelled))
        for part in (part for finding in findings for part in finding.walk()):
            if (key := _events_key(part)) in keys:
                self._routine[key] = part.routine_events or frozenset()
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
            self._routine.pop(key, None)
            by_namespace = self._keys[key.collection]
            by_namespace[key.namespace].discard(key)
            if not by_namespace[key.namespace]:
                del by_namespace[key.namespace]

    def _watch(self, collection: str) -> None:
        namespaces, watched = self._keys[collection], self._watched[collection]
        wanted = self._watched[collection] = scopes(namespaces, watched, MOST_NAMESPACES)
        for namespace in watched - wanted:
            self._watches.unfollow(_path(collection, namespace))
        for namespace in wanted - watched:
            missed = partial(self._missed, collection, namespace)
            self._watches.follow(_path(collection, namespace), partial(self._changed, collection), missed)

    def _changed(self, collection: str, metadata: Object, _gone: bool) -> None:
        if collection == _EVENTS:  # An Event is named after its object, and a suffix.
            key = _Key(collection, metadata["namespace"], metadata["name"].rpartition(".")[0])
            self._stir([] if metadata["name"] in self._routine.get(key, ()) else [key])
        else:
            uids = [subject["uid"] for subject in (metadata, *metadata.get("ownerReferences", ()))]
            places = (metadata.get("namespace", ""), "")
            self._stir(_Key(collection, namespace, uid) for uid in uids for namespace in places)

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
    if not finding.state:
        return set() if finding.routine_events is None else {_events_key(finding)}
    keys = set()
    for part in finding.walk():
        if part.uid:
            namespace = part.ref.namespace
            keys.add(_events_key(part))
            # A custom resource's workloads may be yet to come, and no other watch shows them.
            owned = [*([_PODS] if namespace else ()), *(_OPERATORS_OWN if is_custom(part.ref) else ())]
            keys |= {_Key(collection, namespace, part.uid) for collection in owned}
    return keys


def _own_key(subject: Unlabelled) -> _Key:
    root, _, plural = subject.resource.path().rpartition("/")
    return _Key(f"{root}{{}}/{plural}", subject.namespace, subject.uid)


def _events_key(finding: Finding) -> _Key:
    return _Key(_EVENTS, finding.ref.namespace or "default", finding.ref.name)
