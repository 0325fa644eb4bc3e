"""The node's books: preparing and unpreparing claims, and the shared pool that is left."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import replace

import structlog

from driver import cpuset, resource_api
from driver.assign import assign
from driver.base import DriverError, Object
from driver.cdi import CdiFolder
from driver.cpuset import CpuSet
from driver.devices import GROUPINGS, INDIVIDUAL, Device, Layout, devices
from driver.kube import Kube
from driver.resource_api import Result
from driver.store import Held, State, Store
from driver.topology import Topology

log = structlog.get_logger()


class Claims:
    def __init__(
        self, node: str, topology: Topology, reserved: CpuSet, kube: Kube, store: Store, cdi: CdiFolder
    ) -> None:
        self.listeners: list[Callable[[], None]] = []
        self.topology = topology
        self._node = node
        self._reserved = reserved
        self._kube = kube
        self._store = store
        self._cdi = cdi
        self._changing = asyncio.Lock()
        self._devices: dict[str, Device] = {}
        self._use(State())

    async def open(self) -> None:
        self._store.lock()
        state = self._store.load() or await self._rebuild()
        self._store.save(state)
        self._cdi.keep_only({uid: each.cpus for uid, each in state.claims.items()})
        self._devices = {}
        self._use(state)

    async def choose_layout(self, wanted: Layout) -> Layout:
        """The layout to publish. While a claim is prepared it stays, or the scheduler would count CPUs twice."""
        async with self._changing:
            if self.state.layout != wanted and not (self.state.layout and self.state.claims):
                await self._commit(replace(self.state, layout=wanted))
            return self.state.layout or wanted

    async def prepare(self, namespace: str, name: str, uid: str) -> tuple[Result, ...]:
        """Idempotent. The CPUs are on disk before this returns."""
        claim = await self._fetch(namespace, name, uid)
        allocation = resource_api.allocation(claim, self._node)
        if not allocation.results:
            raise DriverError(f"it has no CPUs allocated on the node {self._node}")
        async with self._changing:
            before = self.state.claims.get(uid)
            cpus = before.cpus if before else assign(allocation, self.topology, self._devices, self._free)
            held = Held(namespace, name, cpus, resource_api.reserved_for(claim))
            if held != before:
                await self._commit(replace(self.state, claims={**self.state.claims, uid: held}))
                log.info("Prepared a claim", claim=f"{namespace}/{name}", cpus=cpuset.show(cpus))
            self._cdi.write(uid, cpus)
        return allocation.results

    async def unprepare(self, uid: str) -> None:
        async with self._changing:
            if held := self.state.claims.get(uid):
                self._cdi.remove(uid)
                rest = {key: each for key, each in self.state.claims.items() if key != uid}
                await self._commit(replace(self.state, claims=rest))
                log.info("Released a claim", claim=f"{held.namespace}/{held.name}", cpus=cpuset.show(held.cpus))

    def needs_admission(self, pod: str, hints: Iterable[str]) -> bool:
        return any(uid in self.state.claims and pod not in self.state.claims[uid].pods for uid in hints)

    async def admit(self, hints: Iterable[str]) -> None:
        """A second pod may join a claim without another Prepare. Ask the API server who has these by now."""
        for uid in hints:
            if held := self.state.claims.get(uid):
                pods = resource_api.reserved_for(await self._fetch(held.namespace, held.name, uid))
                async with self._changing:
                    if (held := self.state.claims.get(uid)) and not pods <= held.pods:
                        claims = {**self.state.claims, uid: replace(held, pods=pods)}
                        await self._commit(replace(self.state, claims=claims))

    def cpus_for(self, pod: str, hints: Iterable[str]) -> str:
        """A container's CPUs. A hint counts only for a prepared claim that is reserved for this pod."""
        own = [held.cpus for uid in hints if (held := self.state.claims.get(uid)) and pod in held.pods and held.cpus]
        return cpuset.show(frozenset().union(*own)) if own else self._shared_text

    async def _fetch(self, namespace: str, name: str, uid: str) -> Object:
        path = resource_api.path(await self._kube.resource_version(), "resourceclaims", namespace, name)
        claim = await self._kube.request("GET", path)
        if claim["metadata"]["uid"] != uid:
            raise DriverError("it was replaced by another claim of the same name; recreate the pod")
        return claim

    async def _commit(self, state: State) -> None:
        try:
            await asyncio.to_thread(self._store.save, state)
        except OSError as error:
            raise DriverError(f"cannot write {self._store.path}: {error.strerror}") from error
        self._use(state)
        for listener in self.listeners:
            listener()

    def _use(self, state: State) -> None:
        reserved = state.layout.reserved if state.layout else self._reserved
        if not self._devices or state.layout != self.state.layout:
            # Every grouping's names, since a claim may have been allocated just before the layout changed.
            layouts = [Layout(grouping, reserved) for grouping in (*GROUPINGS, INDIVIDUAL)]
            self._devices = {each.name: each for layout in layouts for each in devices(self.topology, layout)}
        self.state: State = state
        self._free = self.topology.online - reserved - state.held
        # Prepare keeps one CPU free, but that one can go offline. To NRI, an empty set means "no change".
        self.shared = self._free or self.topology.online - state.held or self.topology.online
        self._shared_text = cpuset.show(self.shared)

    async def _rebuild(self) -> State:
        """With no state file, running pods may still hold CPUs: from before it was deleted, or from another driver."""
        on_disk = self._cdi.claims()
        if not on_disk:
            return State()
        listing = await self._kube.request(
            "GET", resource_api.path(await self._kube.resource_version(), "resourceclaims")
        )
        claims = {
            meta["uid"]: Held(meta["namespace"], meta["name"], on_disk[meta["uid"]], resource_api.reserved_for(claim))
            for claim in listing["items"]
            if (meta := claim["metadata"])["uid"] in on_disk and resource_api.allocation(claim, self._node).results
        }
        log.warning("Rebuilt the state from CDI files", claims=len(claims))
        try:
            return State(None, claims).check()
        except DriverError as error:
            raise DriverError(f"Cannot rebuild the state: {error}; drain this node.") from error
