"""From the scheduler's allocation of a claim to actual CPUs. Pure."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from driver import allocate, cpuset, parameters
from driver.base import DriverError
from driver.cpuset import CpuSet
from driver.devices import INDIVIDUAL, Device, grouping_of
from driver.parameters import Parameters
from driver.resource_api import Allocation, Result
from driver.topology import Topology

_WHOLE = 1 << 20  # What a whole group counts as. No machine has as many CPUs.


def assign(allocation: Allocation, topology: Topology, devices: Mapping[str, Device], free: CpuSet) -> CpuSet:
    requests: dict[str, list[Result]] = defaultdict(list)
    for result in allocation.results:
        if not result.admin_access:  # It is for monitoring, and the scheduler sets nothing aside for it.
            requests[result.request].append(result)
    chosen = {request: _parameters(allocation, request) for request in requests}
    taken: CpuSet = frozenset()
    for request in sorted(requests, key=lambda name: chosen[name].cpus is None):  # Named CPUs have no alternative.
        try:
            wanted = _cpus_by_device(requests[request], devices)
            taken |= _serve(wanted, chosen[request], topology, devices, free - taken)
        except DriverError as error:
            raise DriverError(f'request "{request}": {error}') from error
    if taken and taken == free:
        raise DriverError(
            f"it would take the last shared CPUs ({cpuset.show(free)}), and the node's other containers need at "
            "least one; ask for fewer, or release another claim"
        )
    return taken


def counts(allocation: Allocation) -> Counter[str]:
    """What the scheduler has set aside, by device. A whole group counts as more than it can have."""
    found: Counter[str] = Counter()
    for result in allocation.results:
        if not result.admin_access:
            whole = 1 if grouping_of(result.device) == INDIVIDUAL else _WHOLE
            found[result.device] += whole if result.cpus is None else int(result.cpus)
    return found


def size(allocation: Allocation) -> int | None:
    """None if it has a whole group."""
    return total if (total := counts(allocation).total()) < _WHOLE else None


def fits(allocation: Allocation, cpus: CpuSet, devices: Mapping[str, Device]) -> bool:
    """Whether these CPUs could have come of this allocation."""
    wanted = counts(allocation)
    shares = [(devices[name].cpus, count) for name, count in wanted.items() if name in devices]
    is_matched = all(len(cpus & own) == min(count, len(own)) for own, count in shares)
    return is_matched and cpus <= frozenset().union(*(own for own, _ in shares))


def wants_local_memory(allocation: Allocation) -> bool:
    requests = {result.request for result in allocation.results if not result.admin_access}
    return bool(allocation.configs) and any(_parameters(allocation, request).local_memory for request in requests)


def _parameters(allocation: Allocation, request: str) -> Parameters:
    """The last entry that applies wins, and the claim's come after the class's."""
    chosen = Parameters()
    for config in sorted(allocation.configs, key=lambda config: not config.from_class):
        parsed = parameters.parse(config.parameters, config.path, from_class=config.from_class)
        if not config.requests or {request, request.partition("/")[0]} & set(config.requests):
            chosen = parsed
    return chosen


def _cpus_by_device(results: list[Result], devices: Mapping[str, Device]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for result in results:
        if result.device not in devices:
            raise DriverError(f"this node no longer has the device {result.device}; recreate the pod")
        count = len(devices[result.device].cpus) if result.cpus is None else result.cpus
        if count < 1 or count % 1:
            raise DriverError(f"it asks for {float(count):g} CPUs; ask for a whole number, at least 1")
        counts[result.device] += int(count)
    return counts


def _serve(
    counts: Counter[str], chosen: Parameters, topology: Topology, devices: Mapping[str, Device], free: CpuSet
) -> CpuSet:
    if chosen.local_memory and topology.memoryless:
        free = _with_memory(counts, chosen, topology, devices, free)
    if chosen.cpus is not None:
        _check_named(chosen.cpus, counts, topology, devices, free)
        return chosen.cpus
    taken: CpuSet = frozenset()
    for name, count in counts.items():
        device = devices[name]
        if not device.grouped and not device.cpus <= free:
            raise DriverError(f"CPU {cpuset.show(device.cpus)} ({name}) is held by another claim")
        taken |= allocate.pick(topology, device.cpus & free, count, chosen.policy) if device.grouped else device.cpus
    if not allocate.follows(topology, taken, chosen.policy):
        raise DriverError(
            f"the scheduler chose the CPUs {cpuset.show(taken)}, which break the policy {chosen.policy}; "
            "use grouped mode, where the driver chooses, or add constraints to the claim"
        )
    return taken


def _with_memory(
    counts: Counter[str], chosen: Parameters, topology: Topology, devices: Mapping[str, Device], free: CpuSet
) -> CpuSet:
    """The free CPUs whose NUMA nodes have memory. It raises if the request would need others."""
    without = frozenset(cpu for cpu in free if topology.cpus[cpu].numa_node in topology.memoryless)
    short = [name for name, count in counts.items() if len(devices[name].cpus & (free - without)) < count]
    if needed := without & (chosen.cpus or frozenset().union(*(devices[name].cpus for name in short))):
        nodes = cpuset.show(frozenset(topology.cpus[cpu].numa_node for cpu in needed))
        raise DriverError(
            f"cpuConfig.memory is local, but the CPUs {cpuset.show(needed)} are on the NUMA node {nodes}, which has no "
            "memory; select another NUMA node, or remove that field"
        )
    return free - without


def _check_named(
    cpus: CpuSet, counts: Counter[str], topology: Topology, devices: Mapping[str, Device], free: CpuSet
) -> None:
    offered = frozenset().union(*(device.cpus for device in devices.values()))
    for wrong, cause in (
        (cpus - topology.online, f"not online here, where the CPUs are {cpuset.show(topology.online)}"),
        (cpus - offered, "in reservedCPUs"),
        (cpus - free, "held by another claim or request"),
    ):
        if wrong:
            raise DriverError(f"cpuConfig.cpuset names {cpuset.show(wrong)}: {cause}")
    if len(cpus) != counts.total():
        raise DriverError(f"cpuConfig.cpuset names {len(cpus)} CPUs, but the request is for {counts.total()}")
    for name, count in counts.items():  # Otherwise the scheduler's books would be wrong.
        if len(cpus & devices[name].cpus) != count:
            raise DriverError(
                f"cpuConfig.cpuset ({cpuset.show(cpus)}) does not match the allocated device {name} "
                f"({cpuset.show(devices[name].cpus)}); select the device that holds those CPUs"
            )
