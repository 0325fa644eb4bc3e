"""What the books must say at start, given all that the node and the cluster show. Pure.

The state file may be stale: another driver may have served the node meanwhile, and it never touches that file.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from driver import assign, devices
from driver.base import DriverError
from driver.cpuset import CpuSet
from driver.devices import INDIVIDUAL, Layout
from driver.resource_api import Claim
from driver.store import Held, State
from driver.topology import Topology


@dataclass(frozen=True)
class Running:
    """A container, as the runtime reports it."""

    pod: str
    hints: Mapping[str, CpuSet]  # From its variables, which a pod can forge.
    cpus: CpuSet

    @property
    def is_pinned_as_hinted(self) -> bool:
        return self.cpus == frozenset().union(*self.hints.values())


@dataclass(frozen=True)
class Evidence:
    stored: State
    files: Mapping[str, CpuSet]  # The CDI files of either driver.
    live: Mapping[str, Claim]  # Those that are allocated on this node.
    published: Mapping[int, int] = field(default_factory=dict)  # Each individual device's CPU, if slices are left.
    running: Sequence[Running] = ()

    def without(self, uid: str) -> "Evidence":
        stored = replace(self.stored, claims={key: held for key, held in self.stored.claims.items() if key != uid})
        return replace(self, stored=stored, live={key: claim for key, claim in self.live.items() if key != uid})


def recover(evidence: Evidence, topology: Topology, reserved: CpuSet) -> State:
    """`reserved` is what is configured now."""
    chosen: dict[str, CpuSet] = {}
    taken: set[int] = set()
    offers = sorted(_offers(evidence), key=lambda offer: offer[:2])
    for _, uid, cpus in offers:
        if uid not in chosen and taken.isdisjoint(cpus):
            chosen[uid] = cpus
            taken |= cpus
    allocated = sum((assign.counts(claim.allocation) for claim in evidence.live.values()), Counter[str]())
    layout = _layout(evidence, chosen, topology, reserved)
    if layout and layout != evidence.stored.layout:
        layout = _with_room(layout, allocated, frozenset(taken), topology)
    # Two drivers' books have given out one CPU twice. The claim with the weaker evidence gets others.
    for uid in sorted({uid for _, uid, _ in offers if uid in evidence.live} - chosen.keys()):
        assert layout
        free = topology.online - layout.reserved - taken
        with suppress(DriverError):  # The caller reports it.
            chosen[uid] = assign.assign(
                evidence.live[uid].allocation, topology, devices.by_name(topology, layout), free
            )
            taken |= chosen[uid]
    claims = {uid: _held(uid, cpus, evidence) for uid, cpus in chosen.items()}
    setting = evidence.stored.setting if _is_same_mode(layout, evidence.stored.layout) else ""
    state = replace(evidence.stored, layout=layout, claims=claims, setting=setting)
    return state.keeping_one_shared(topology, allocated)


def _offers(evidence: Evidence) -> Iterator[tuple[int, str, CpuSet]]:
    """What each source says that a claim holds, after a rank. The lowest is the surest."""
    for uid in evidence.live.keys() | evidence.stored.claims.keys():
        claim, held = evidence.live.get(uid), evidence.stored.claims.get(uid)
        users = [container for container in evidence.running if _may_use(container, uid, claim, held)]
        if claim is None:  # It is gone, but a pod that was deleted by force runs on for a while.
            yield from [(2, uid, held.cpus)] if held and users else []
            continue
        written = [cpus for cpus in (evidence.files.get(uid), held.cpus if held else None) if cpus is not None]
        count = assign.size(claim.allocation)
        for container in users:
            if (cpus := container.hints[uid]) in written:
                yield 0, uid, cpus
            elif count in (None, len(cpus)) and (container.is_pinned_as_hinted or not written):
                yield (1 if container.is_pinned_as_hinted else 5), uid, cpus
        # A claim that none of its earlier pods has any more may have been allocated anew.
        is_void = held and held.pods.isdisjoint(claim.pods) and count not in (None, len(held.cpus))
        for rank, cpus in enumerate(written, 3 if uid in evidence.files else 4):
            if not (is_void and held and cpus == held.cpus):
                yield rank, uid, cpus


def _may_use(container: Running, uid: str, claim: Claim | None, held: Held | None) -> bool:
    if uid not in container.hints:
        return False
    if claim and claim.other_consumers:  # It names no pods, so only the other driver's pinning can tell.
        return container.is_pinned_as_hinted
    return container.pod in (claim.pods if claim else held.pods if held else ())


def _held(uid: str, cpus: CpuSet, evidence: Evidence) -> Held:
    if not (claim := evidence.live.get(uid)):
        return evidence.stored.claims[uid]
    before = evidence.stored.claims.get(uid)
    pods = claim.pods | {container.pod for container in evidence.running if _may_use(container, uid, claim, before)}
    if before and claim.other_consumers:
        pods |= before.pods
    with suppress(DriverError):  # The other driver may have taken parameters that we refuse.
        return Held(claim.namespace, claim.name, cpus, pods, assign.wants_local_memory(claim.allocation))
    return Held(claim.namespace, claim.name, cpus, pods)


def _layout(evidence: Evidence, chosen: Mapping[str, CpuSet], topology: Topology, reserved: CpuSet) -> Layout | None:
    """The one under which the live claims were allocated, whoever had published it."""
    stored = evidence.stored.layout and devices.numbered(topology, evidence.stored.layout)
    names = [result.device for claim in evidence.live.values() for result in claim.allocation.results]
    groupings = sorted(set(filter(None, map(devices.grouping_of, names))))
    if not groupings:
        return stored or (Layout(INDIVIDUAL, reserved, devices.numbering(topology, reserved)) if names else None)
    is_ours = all((held := evidence.stored.claims.get(uid)) and held.cpus == cpus for uid, cpus in chosen.items())
    if stored and stored.grouping in groupings and is_ours:
        layout = stored
    else:
        layout = devices.layout(
            topology, stored.grouping if stored and stored.grouping in groupings else groupings[0], reserved
        )
    if layout.grouping != INDIVIDUAL:
        return layout
    known = dict(evidence.published)
    for uid, cpus in chosen.items():
        if claim := evidence.live.get(uid):
            known = _with_claim(known, layout.numbering, claim, cpus)
    return replace(layout, numbering=_renumbered(layout.numbering, known))


def _with_room(layout: Layout, allocated: Counter[str], held: CpuSet, topology: Topology) -> Layout:
    """The claims may be from a time when fewer CPUs were reserved. Then the new setting waits for them."""
    reserved, needed = layout.reserved - held, 0
    for device in devices.devices(topology, replace(layout, reserved=frozenset())):
        count = allocated[device.name]
        count = count if count <= len(device.cpus) else max(1, len(device.cpus - reserved))  # It has the whole group.
        reserved -= set(sorted(device.cpus & reserved)[: max(0, count - len(device.cpus - reserved))])
        needed += count
    if reserved and needed >= len(topology.online - reserved):  # One is for the shared pool.
        reserved -= {max(reserved)}
    numbering = layout.numbering
    if layout.grouping == INDIVIDUAL:
        numbering += tuple(sorted(layout.reserved - reserved - set(numbering)))
    return Layout(layout.grouping, reserved, numbering)


def _with_claim(known: dict[int, int], usual: Sequence[int], claim: Claim, cpus: CpuSet) -> dict[int, int]:
    """A claim shows only which CPUs its devices stand for together."""
    names = assign.counts(claim.allocation)
    indices = sorted(devices.index_of(name) for name in names if devices.grouping_of(name) == INDIVIDUAL)
    if len(indices) != len(cpus) or {known.get(index) for index in indices} == cpus:
        return known
    in_order = sorted(cpus, key=lambda cpu: usual.index(cpu) if cpu in usual else -1)
    return {index: cpu for index, cpu in known.items() if cpu not in cpus} | dict(zip(indices, in_order, strict=True))


def _renumbered(usual: Sequence[int], known: Mapping[int, int]) -> tuple[int, ...]:
    """The known devices keep their CPUs. Another keeps its usual one if it can, and else takes what is left."""
    placed = set(known.values())
    numbers = {index: cpu for index, cpu in enumerate(usual) if cpu not in placed | {devices.NO_CPU}} | dict(known)
    placed = set(numbers.values())
    vacant = (index for index in range(len(usual) + len(numbers)) if index not in numbers)
    numbers |= dict(zip(vacant, [cpu for cpu in usual if cpu not in placed | {devices.NO_CPU}], strict=False))
    return tuple(numbers.get(index, devices.NO_CPU) for index in range(max(numbers, default=-1) + 1))


def _is_same_mode(first: Layout | None, second: Layout | None) -> bool:
    return bool(first and second and first.grouping == second.grouping)
