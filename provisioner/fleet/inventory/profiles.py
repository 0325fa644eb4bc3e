"""Follows the ClusterProfiles of the system namespace, in a cluster that may get their CRD at any time."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing

from provisioner.cluster import watch, watch_health
from provisioner.cluster.client import JSON, ApiError, Cluster, items_of
from provisioner.cluster.watch_health import WatchHealth
from provisioner.fleet.inventory.entry import PROFILE_VERSIONS, Entry, profiles_path

_ABSENT_SECONDS = 5.0


class Profiles:
    def __init__(self, cluster: Cluster, namespace: str, changed: Callable[[Entry, bool], None]) -> None:
        """`changed` is given each entry, and whether it is gone."""
        self.health = WatchHealth("ClusterProfiles")
        self.listed = asyncio.Event()
        self._cluster, self._namespace, self._changed = cluster, namespace, changed
        self._entries: dict[str, Entry] = {}

    async def run(self) -> None:
        while True:
            try:
                pause = await self._follow()
            except Exception as error:
                pause = self.health.failed(error)
            await asyncio.sleep(pause)

    async def _follow(self) -> float:
        path, version, entries = await find(self._cluster, self._namespace)
        for uid in self._entries.keys() - {entry.uid for entry in entries}:
            self._report(self._entries[uid], True)
        for entry in entries:
            self._report(entry, False)
        self.listed.set()
        if not path:
            self.health.held()
            return _ABSENT_SECONDS
        async with aclosing(watch.changes(self._cluster, path, {}, version, JSON, self.health)) as stream:
            async for body, gone in stream:
                self._report(Entry.of_profile(body, path), gone)
        return self.health.failed(watch_health.expired())

    def _report(self, entry: Entry, gone: bool) -> None:
        if gone:
            self._entries.pop(entry.uid, None)
        else:
            self._entries[entry.uid] = entry
        self._changed(entry, gone)


async def find(cluster: Cluster, namespace: str) -> tuple[str, str, list[Entry]]:
    """The path, the list's version and the entries. All are empty if the kind is not served."""
    for path in (profiles_path(version, namespace) for version in PROFILE_VERSIONS):
        try:
            listing = await cluster.read_now(path)
        except ApiError as error:
            if error.code != 404:
                raise
        else:
            return path, watch.version_of(listing), [Entry.of_profile(body, path) for body in items_of(listing, path)]
    return "", "", []
