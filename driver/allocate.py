"""Picks CPUs from those that are free, as close together as the policy allows. Pure."""

from collections import Counter
from collections.abc import Sequence

from driver import cpuset
from driver.base import DriverError
from driver.cpuset import CpuSet
from driver.topology import NO_L3, Topology

_UNITS = {"wholeCores": ("core", "cores"), "wholeL3": ("l3", "L3 groups")}


def pick(topology: Topology, free: CpuSet, count: int, policy: str) -> CpuSet:
    if count > len(free):
        raise DriverError(f"it needs {count} CPUs, but {len(free)} are free ({cpuset.show(free) or 'none'})")
    if policy == "spread":
        return _spread(topology, free, count)
    if policy in _UNITS:
        return _whole(topology, free, count, policy)
    return _packed(topology, free, count, [*_domains(topology), "core_type", "core"])


def follows(topology: Topology, cpus: CpuSet, policy: str) -> bool:
    if policy == "spread":
        return len({topology.cpus[cpu].core for cpu in cpus}) == len(cpus)
    if policy in _UNITS:
        return sum(map(len, _units(topology, cpus, policy))) == len(cpus)
    return True


def _domains(topology: Topology) -> list[str]:
    """Widest first. A socket holds NUMA nodes on some machines, and on others it is the other way round."""
    return sorted(("socket", "numa_node", "l3"), key=lambda level: len(topology.groups(level)))


def _parts(topology: Topology, cpus: CpuSet, level: str) -> list[CpuSet]:
    groups = topology.groups(level)
    return [groups[key] & cpus for key in sorted({getattr(topology.cpus[cpu], level) for cpu in cpus})]


def _packed(topology: Topology, free: CpuSet, count: int, levels: Sequence[str]) -> CpuSet:
    """Go down into the tightest group that has room. If none has, take the largest whole, and go on."""
    if count == len(free) or not levels:
        return frozenset(sorted(free)[:count])
    parts, taken = sorted(_parts(topology, free, levels[0]), key=len, reverse=True), set[int]()
    while len(parts[0]) < count:
        count -= len(parts[0])
        taken |= parts.pop(0)
    cores = topology.groups("core")

    def cost(part: CpuSet) -> tuple[bool, bool, int, int]:
        on_whole_cores = sum(cores[topology.cpus[cpu].core] <= part for cpu in part)
        splits_cores = on_whole_cores < count - count % topology.threads_per_core
        only_small = all(topology.cpus[cpu].core_type == "e-core" for cpu in part)
        return only_small, splits_cores, len(part), min(part)

    best = min((part for part in parts if len(part) >= count), key=cost)
    return _packed(topology, best, count, levels[1:]) | taken


def _spread(topology: Topology, free: CpuSet, count: int) -> CpuSet:
    cores = _parts(topology, free, "core")
    if len(cores) < count:
        raise DriverError(f"the policy spread needs {count} cores, but only {len(cores)} have a free thread")
    idle = frozenset(min(core) for core in _units(topology, free, "wholeCores"))
    levels = [*_domains(topology), "core_type"]
    if len(idle) >= count:
        return _packed(topology, idle, count, levels)
    return idle | _packed(topology, frozenset(map(min, cores)) - idle, count - len(idle), levels)


def _units(topology: Topology, cpus: CpuSet, policy: str) -> list[CpuSet]:
    """The cores, or L3 groups, that lie wholly within these CPUs."""
    return [unit for key, unit in topology.groups(_UNITS[policy][0]).items() if key != NO_L3 and unit <= cpus]


def _whole(topology: Topology, free: CpuSet, count: int, policy: str) -> CpuSet:
    units = _units(topology, free, policy)
    usable = frozenset().union(*units)
    by_first = {min(unit): unit for unit in units}
    narrow_first = [
        part for level in reversed(_domains(topology)) for part in sorted(_parts(topology, usable, level), key=len)
    ]
    for part in (*narrow_first, usable):
        if len(part) >= count:
            inside = [by_first[cpu] for cpu in sorted(part) if cpu in by_first and by_first[cpu] <= part]
            if found := _adding_up(inside, count):
                return found
    noun = _UNITS[policy][1]
    sizes = ", ".join(f"{number} of {size} CPUs" for size, number in sorted(Counter(map(len, units)).items()))
    raise DriverError(f"the policy {policy} cannot make {count} CPUs from the wholly free {noun} ({sizes or 'none'})")


def _adding_up(units: list[CpuSet], count: int) -> CpuSet | None:
    """The earliest units with exactly `count` CPUs. Their sizes differ on hybrid CPUs, so greed is not enough."""
    sums = [1]  # Bit n of sums[i] is set if some of the last i units hold n CPUs.
    for unit in reversed(units):
        sums.append(sums[-1] | sums[-1] << len(unit))
    if not sums.pop() >> count & 1:
        return None
    taken: set[int] = set()
    for unit in units:
        rest, later = count - len(taken) - len(unit), sums.pop()
        if rest >= 0 and later >> rest & 1:
            taken |= unit
    return frozenset(taken)
