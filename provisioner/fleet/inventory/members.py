"""All members, kept in step with the entries of the inventory."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

import structlog

from provisioner import tasks
from provisioner.api.errors import ProvisionerError
from provisioner.api.names import Object
from provisioner.api.set_names import CLUSTER, IDENTITY
from provisioner.api.text import keep_head
from provisioner.cluster.client import METADATA, Cluster
from provisioner.cluster.request_share import RequestShare
from provisioner.cluster.watch import Watches
from provisioner.cluster.watch_health import WatchHealth
from provisioner.fleet.inventory import logins
from provisioner.fleet.inventory.entry import Entry
from provisioner.fleet.inventory.member import Member
from provisioner.fleet.inventory.profiles import Profiles
from provisioner.fleet.inventory.roster import REACHABLE, Line, Roster
from provisioner.fleet.rollout.view import CONNECTING, DUPLICATE, Finding, View, tidy

log = structlog.get_logger()

_MOST_MESSAGES, _BRIEF = 500, 400  # So that the roster fits its ConfigMap when all are away.


class Members:
    def __init__(
        self,
        cluster: Cluster,
        namespace: str,
        providers: logins.Providers,
        changed: Callable[[View | None], None],
        secret_changed: Callable[[str], None],
    ) -> None:
        """`changed` is given the earlier and the new view of a member, or None if any may have changed."""
        self.roster = Roster(cluster, namespace)
        self.share = RequestShare()  # A member that is slow gives up its place.
        self.secret_names: set[str] = set()  # All of the system namespace's.
        self._cluster, self._namespace, self._providers = cluster, namespace, providers
        self._changed, self._secret_changed = changed, secret_changed
        self._members: dict[str, Member] = {}  # By the UID of the entry.
        self._clashes: dict[Member, Finding] | None = None  # None when they must be worked out again.
        self._watches = Watches(cluster)
        self._profiles = Profiles(cluster, namespace, self._entry_changed)
        self._health: list[WatchHealth] = [self._profiles.health]
        self._roster_is_due = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()

    async def start(self) -> None:
        """Return when every entry is known, since a stage that lacks its clusters would pass for an empty one."""
        await self.roster.load()
        health = self._watches.require(f"/api/v1/namespaces/{self._namespace}/secrets", "", self._secret)
        self._health.append(health)
        self._keep(asyncio.create_task(self._profiles.run()))
        await self._profiles.listed.wait()
        while health.problem:
            await asyncio.sleep(0.05)

    async def keep_roster(self) -> None:
        """From now on. Until then nothing is written."""
        if not self.roster.hub:
            await self.roster.name_hub(
                (await self._cluster.request("GET", IDENTITY, accept=METADATA))["metadata"]["uid"]
            )
        self._keep(asyncio.create_task(self._store_changes()))

    async def close(self) -> None:
        await asyncio.gather(tasks.end(*self._tasks), self._watches.close())
        await asyncio.gather(*(member.close() for member in self._members.values()))

    def problems(self) -> list[str]:
        return [health.failure for health in self._health if health.failure]

    def __len__(self) -> int:
        return len(self._members)

    def __iter__(self) -> Iterator[tuple[Member, View]]:
        """With a problem for each that shares its name or its cluster with another."""
        if self._clashes is None:
            self._clashes = self._find_clashes()
        clashes = self._clashes
        for member in list(self._members.values()):
            yield member, replace(member.view, problem=clashes[member]) if member in clashes else member.view

    async def is_current(self, member: Member) -> bool:
        """Whether the API server has the entry just as we know it. A watch may lag."""
        entry = member.entry
        live = (await self._cluster.get(entry.path, accept=METADATA) or {}).get("metadata", {})
        is_same = live.get("uid") == entry.uid and (live.get("labels") or {}) == entry.labels
        return is_same and entry.version in ("", live["resourceVersion"]) and self._members.get(entry.uid) is member

    def _secret(self, metadata: Object, gone: bool) -> None:
        (self.secret_names.discard if gone else self.secret_names.add)(metadata["name"])
        self._secret_changed(metadata["name"])
        if CLUSTER in (metadata.get("labels") or {}):
            self._entry_changed(Entry.of_secret(metadata), gone)
        elif member := self._members.get(metadata["uid"]):
            self._entry_changed(member.entry, True)

    def _entry_changed(self, entry: Entry, gone: bool) -> None:
        old = self._members.get(entry.uid)
        if old and old.entry == entry and not gone:
            return
        if old:
            self._keep(asyncio.create_task(self._members.pop(entry.uid).close()))
        if not gone:
            known_id = old.view.id if old else self.roster.lines.get(entry.uid, Line()).id
            self._members[entry.uid] = Member(entry, known_id, self._connect, self.share, self._member_changed)
        self._regroup()

    async def _connect(self, entry: Entry) -> logins.Access:
        access = await logins.connect(entry, self._cluster, self._namespace, self._providers)
        access.cluster.may_write = self._cluster.may_write
        return access

    def _member_changed(self, member: Member, before: View) -> None:
        if member.view.id != before.id:
            self._regroup()
            return
        if member.view.problem != before.problem:
            self._roster_is_due.set()
        self._changed(before)
        self._changed(member.view)

    def _regroup(self) -> None:
        self._clashes = None
        self._roster_is_due.set()
        self._changed(None)

    def _find_clashes(self) -> dict[Member, Finding]:
        groups: defaultdict[tuple[str, str], list[Member]] = defaultdict(list)
        for member in self._members.values():
            groups["have one name", member.entry.name].append(member)
            if member.view.id:
                groups["lead to one cluster", member.view.id].append(member)
        clashes: dict[Member, Finding] = {}
        for (what, _), group in groups.items():
            if group[1:]:
                entries = " and ".join(sorted(f"{member.entry.name} ({member.entry})" for member in group[:4]))
                words = f"The entries {entries} {what}, so the hub leaves them alone; remove one"
                clashes |= dict.fromkeys(group, Finding(DUPLICATE, tidy(words)))
        return clashes

    async def _store_changes(self) -> None:
        self._roster_is_due.set()
        while await self._roster_is_due.wait():
            self._roster_is_due.clear()
            try:
                await self.roster.update(self._lines())
            except ProvisionerError as error:
                log.warning("Cannot store the clusters' states; retrying", error=str(error))
                self._roster_is_due.set()
                await asyncio.sleep(2)
            await asyncio.sleep(max(0.2, len(self) / 1000))  # Each round goes through all of them.

    def _lines(self) -> dict[str, Line]:
        lines, room = {}, _MOST_MESSAGES
        for member, view in self:
            if not view.problem:
                line = Line(view.id, REACHABLE)
            elif view.problem.reason == CONNECTING and member.entry.uid in self.roster.lines:
                line = replace(self.roster.lines[member.entry.uid], id=view.id)
            else:
                line = Line(view.id, view.problem.reason, keep_head(view.problem.message, _BRIEF) if room > 0 else "")
                room -= 1
            lines[member.entry.uid] = line
        return lines

    def _keep(self, task: asyncio.Task[None]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
