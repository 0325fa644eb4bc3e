"""The node's books: preparing and unpreparing claims, and the shared pool that is left."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import structlog

from driver import assign, cpuset, devices, metrics, recovery
from driver.base import DriverError
from driver.cdi import CdiFolder
from driver.cpuset import CpuSet
from driver.devices import INDIVIDUAL, Device, Layout
from driver.kube import Kube
from driver.live import Live, NoSuchClaim
from driver.recovery import Evidence, Running
from driver.resource_api import Claim, Result
from driver.store import Held, State, Store
from driver.topology import Topology

log = structlog.get_logger()

AUDIT_SECONDS = 30.0
OPEN_SECONDS = 5.0  # For the cluster's word, if the files agree with each other. Containers wait to be pinned.


class Claims:
    def __init__(
        self, node: str, topology: Topology, reserved: CpuSet, kube: Kube, store: Store, cdi: CdiFolder
    ) -> None:
        self.listeners: list[Callable[[], None]] = []
        self.topology = topology
        self.running: Callable[[], Sequence[Running]] = tuple  # The containers that name a claim.
        self._reserved = reserved
        self._live = Live(node, kube)
        self._store = store
        self._cdi = cdi
        self._changing = asyncio.Lock()
        self._devices: dict[str, Device] = {}
        self._evidence: Evidence | None = None  # Until the runtime has been heard as well.
        self._is_checked = False  # Against the cluster.
        self._use(State())

    async def open(self) -> None:
        self._store.lock()
        loaded = self._store.load()
        stored, files = loaded or State(), self._cdi.claims()
        is_consistent = all(uid in stored.claims and stored.claims[uid].cpus == cpus for uid, cpus in files.items())
        self._devices = {}
        try:
            async with asyncio.timeout(OPEN_SECONDS if is_consistent else None):
                self._evidence = await self._gather(stored)
        except (DriverError, TimeoutError) as error:
            if not is_consistent:
                raise DriverError(f"Cannot check the CDI files against the cluster's claims: {error}") from error
            log.warning("Going by the state file until the API server answers", error=str(error))
            await self._adopt(replace(stored, layout=stored.layout and devices.numbered(self.topology, stored.layout)))
        else:
            await self._recover(self._evidence)
            if files and not loaded:
                log.warning("Rebuilt the state from CDI files", claims=len(self.state.claims))

    async def witness(self) -> None:
        """The runtime has listed its containers, and none has been moved yet."""
        async with self._changing:
            if evidence := self._evidence:
                await self._recover(replace(evidence, running=self.running()))
                self._evidence = None

    async def check(self) -> None:
        """Nothing is offered or granted on books that the cluster has not confirmed."""
        if not self._is_checked:
            async with self._changing:
                await self._recover(replace(await self._gather(self.state), running=self.running()))

    async def keep_auditing(self) -> None:
        while True:
            await asyncio.sleep(AUDIT_SECONDS)
            try:
                await self.audit()
            except DriverError as error:
                log.warning("Cannot check the claims that have no container", error=str(error))

    async def audit(self) -> bool:
        """Release what is gone and unused, and return whether there was any. Its Unprepare went to another driver."""
        used = {(uid, container.pod) for container in self.running() for uid in container.hints}
        has_released = False
        for uid, held in self.state.claims.items():
            if not any((uid, pod) in used for pod in held.pods):
                try:
                    await self._live.claim(held.namespace, held.name, uid)
                except NoSuchClaim:
                    has_released |= await self._release(uid, only=held)
        return has_released

    async def is_vacant(self) -> bool:
        """Whether no claim has one of this node's devices. One may be allocated long before it is prepared."""
        return not self.state.claims and not await self._live.allocated()

    async def choose_layout(self, wanted: Layout, setting: str = "") -> Layout:
        """The layout to publish. While a device is allocated it stays, or that device could change its CPUs."""
        wanted = devices.numbered(self.topology, wanted)
        async with self._changing:
            if self.state.layout != wanted and (self.state.layout is None or await self.is_vacant()):
                await self._commit(replace(self.state, layout=wanted, setting=setting, kept=None))
            elif self.state.layout == wanted and self.state.setting != setting:
                await self._commit(replace(self.state, setting=setting))
            return self.state.layout or wanted

    async def prepare(self, namespace: str, name: str, uid: str) -> tuple[Result, ...]:
        """Idempotent. The CPUs are on disk before this returns."""
        await self.check()
        claim = await self._live.claim(namespace, name, uid)
        if claim.other_consumers and uid not in self.state.claims:
            raise DriverError(
                f"it is reserved for {claim.other_consumers[0]}, and only a claim that names its pods can be pinned; "
                "give the pods the claim directly"
            )
        try:
            await self._grant(uid, claim)
        except DriverError:
            if not await self.audit():
                raise
            await self._grant(uid, claim)
        return claim.allocation.results

    async def unprepare(self, uid: str) -> None:
        await self._release(uid)

    def needs_admission(self, pod: str, hints: Iterable[str]) -> bool:
        return any(uid in self.state.claims and pod not in self.state.claims[uid].pods for uid in hints)

    async def admit(self, hints: Iterable[str]) -> None:
        """A second pod may join a claim without another Prepare. Ask the API server who has these by now."""
        for uid in hints:
            if held := self.state.claims.get(uid):
                pods = (await self._live.claim(held.namespace, held.name, uid)).pods
                async with self._changing:
                    if (held := self.state.claims.get(uid)) and not pods <= held.pods:
                        claims = {**self.state.claims, uid: replace(held, pods=pods)}
                        await self._commit(replace(self.state, claims=claims))

    def cpus_for(self, pod: str, hints: Iterable[str]) -> str:
        """A container's CPUs. A hint counts only for a prepared claim that is reserved for this pod."""
        own = [held.cpus for held in self._held_by(pod, hints)]
        return cpuset.show(frozenset().union(*own)) if own else self._shared_text

    def memory_for(self, pod: str, hints: Iterable[str]) -> str:
        """The NUMA nodes that a container's memory is bound to, or "" to leave it alone."""
        own = self._held_by(pod, hints)
        if not any(held.local_memory for held in own):
            return ""
        return cpuset.show(self.topology.memory_near(frozenset().union(*(held.cpus for held in own))))

    def _held_by(self, pod: str, hints: Iterable[str]) -> list[Held]:
        return [held for uid in hints if (held := self.state.claims.get(uid)) and pod in held.pods and held.cpus]

    async def _grant(self, uid: str, claim: Claim) -> None:
        async with self._changing:
            before, allocation = self.state.claims.get(uid), claim.allocation
            # If all its pods are new, it may have been released behind our back, and allocated anew.
            if before and (before.pods & claim.pods or assign.fits(allocation, before.cpus, self._devices)):
                cpus = before.cpus
            else:
                free = self._free | (before.cpus - self.reserved if before else frozenset())
                cpus = assign.assign(allocation, self.topology, self._devices, free)
                metrics.CLAIM_SIZE.observe(len(cpus))
            pods = claim.pods | (before.pods if before and claim.other_consumers else frozenset())
            held = Held(claim.namespace, claim.name, cpus, pods, assign.wants_local_memory(allocation))
            if held != before:
                await self._commit(replace(self.state, claims={**self.state.claims, uid: held}))
                log.info("Prepared a claim", claim=f"{claim.namespace}/{claim.name}", cpus=cpuset.show(cpus))
            self._cdi.write(uid, cpus)

    async def _release(self, uid: str, only: Held | None = None) -> bool:
        """`only` guards against a Prepare that has come meanwhile."""
        async with self._changing:
            self._evidence = self._evidence and self._evidence.without(uid)
            if not (held := self.state.claims.get(uid)) or (only and held is not only):
                return False
            self._cdi.remove(uid)
            rest = {key: other for key, other in self.state.claims.items() if key != uid}
            await self._commit(replace(self.state, claims=rest))
            log.info("Released a claim", claim=f"{held.namespace}/{held.name}", cpus=cpuset.show(held.cpus))
            return True

    async def _gather(self, stored: State) -> Evidence:
        live = await self._live.allocated()
        return Evidence(stored, self._cdi.claims(), live, await self._live.published() if live else {})

    async def _recover(self, evidence: Evidence) -> None:
        state = recovery.recover(evidence, self.topology, self._reserved)
        before = self.state.claims if self._is_checked else evidence.stored.claims
        for uid in sorted(before.keys() | state.claims.keys()):
            old, new = (cpuset.show(side[uid].cpus) if uid in side else "" for side in (before, state.claims))
            if old != new:
                held = state.claims.get(uid) or before[uid]
                log.warning("Corrected the state", claim=f"{held.namespace}/{held.name}", was=old, cpus=new)
        if state != self.state or not self._is_checked:
            await self._adopt(state)
        self._is_checked = True

    async def _adopt(self, state: State) -> None:
        await self._commit(state)
        self._cdi.keep_only({uid: held.cpus for uid, held in state.claims.items()})

    async def _commit(self, state: State) -> None:
        if not self._has_room_for_the_shared_pool(state):
            state = state.keeping_one_shared(self.topology)
        try:
            await asyncio.to_thread(self._store.save, state)
        except OSError as error:
            raise DriverError(f"cannot write {self._store.path}: {error.strerror}") from error
        self._use(state)
        for listener in self.listeners:
            listener()

    def _has_room_for_the_shared_pool(self, state: State) -> bool:
        """A quick look, which spares most Prepares the search."""
        return state.kept is not None and state.kept not in state.held and state.layout == self.state.layout

    def _use(self, state: State) -> None:
        self.reserved = state.layout.reserved if state.layout else self._reserved
        if not self._devices or state.layout != self.state.layout:
            self._devices = devices.by_name(
                self.topology, state.layout or devices.layout(self.topology, INDIVIDUAL, self.reserved)
            )
        self.state: State = state
        self._free = self.topology.online - self.reserved - state.held
        # Prepare keeps one CPU free, but that one can go offline. To NRI, an empty set means "no change".
        self.shared = self._free or self.topology.online - state.held or self.topology.online
        self._shared_text = cpuset.show(self.shared)
