"""The machine's online CPUs, from sysfs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from driver import cpuset
from driver.base import DriverError
from driver.cpuset import CpuSet

NO_L3 = -1


@dataclass(frozen=True)
class Cpu:
    cpu: int
    core: int  # Unique across the machine.
    socket: int
    numa_node: int
    l3: int
    core_type: str


class Topology:
    def __init__(
        self, cpus: Iterable[Cpu], pcie_roots: Mapping[str, CpuSet] | None = None, memoryless: CpuSet = frozenset()
    ) -> None:
        """`pcie_roots` has the CPUs that are local to each, and `memoryless` the NUMA nodes without memory."""
        self.pcie_roots = pcie_roots or {}
        self.memoryless = memoryless
        self.cpus = {cpu.cpu: cpu for cpu in sorted(cpus, key=lambda cpu: cpu.cpu)}
        self.online = frozenset(self.cpus)
        self.groups = cache(self._groups)

    def _groups(self, level: str) -> dict[Any, CpuSet]:
        """The CPUs by an attribute of `Cpu`."""
        found = defaultdict(set)
        for cpu in self.cpus.values():
            found[getattr(cpu, level)].add(cpu.cpu)
        return {key: frozenset(found[key]) for key in sorted(found)}

    def memory_near(self, cpus: CpuSet) -> frozenset[int]:
        """The NUMA nodes of these CPUs that have memory."""
        return frozenset(self.cpus[cpu].numa_node for cpu in cpus & self.online) - self.memoryless

    @cached_property
    def threads_per_core(self) -> int:
        return max(map(len, self.groups("core").values()))


def read(sysfs: Path) -> Topology:
    try:
        return _read(sysfs)
    except (OSError, ValueError, DriverError) as error:
        raise DriverError(
            f"Cannot read the CPU topology under {sysfs}, which should stand for /sys: {error}"
        ) from error


def _read(sysfs: Path) -> Topology:
    system = sysfs / "devices" / "system"
    online = cpuset.parse((system / "cpu" / "online").read_text())
    if not online:
        raise ValueError("no CPU is online")
    folders = {cpu: system / "cpu" / f"cpu{cpu}" for cpu in sorted(online)}
    places = {cpu: folder / "topology" for cpu, folder in folders.items()}
    cores = _number({cpu: (_members(at, "thread_siblings"), _int(at / "core_id")) for cpu, at in places.items()})
    sockets = _number(
        {cpu: (_members(at, "core_siblings"), _int(at / "physical_package_id")) for cpu, at in places.items()}
    )
    caches = {cpu: cache for cpu, folder in folders.items() if (cache := _l3_folder(folder))}
    l3 = _number({cpu: (_members(at, "shared_cpu"), _int(at / "id")) for cpu, at in caches.items()})
    nodes = {
        cpu: int(folder.name[4:]) for folder in (system / "node").glob("node[0-9]*") for cpu in _node_members(folder)
    }
    types = _core_types(sysfs, folders)
    cpus = [
        Cpu(cpu, cores[cpu], sockets[cpu], nodes.get(cpu, 0), l3.get(cpu, NO_L3), types.get(cpu, "standard"))
        for cpu in folders
    ]
    with_memory = system / "node" / "has_memory"
    memoryless = (
        frozenset(nodes.values()) - cpuset.parse(with_memory.read_text()) if with_memory.exists() else frozenset()
    )
    return Topology(cpus, _pcie_roots(sysfs), memoryless)


def _pcie_roots(sysfs: Path) -> dict[str, CpuSet]:
    """A machine's CPUs are of use without them, so one that cannot be read is left out."""
    roots = {}
    for root in (sysfs / "devices").glob("pci????*:??"):
        with suppress(OSError, DriverError):
            bus = root / "pci_bus" / root.name.removeprefix("pci")
            roots[root.name] = cpuset.parse((bus / "cpulistaffinity").read_text())
    return roots


def _number(groups: Mapping[int, tuple[str, int]]) -> dict[int, int]:
    """Number the groups. The kernel's ids serve where they tell the groups apart; often they repeat, or are -1."""
    ids = dict(groups.values())
    if len(set(ids.values())) < len(ids) or min(ids.values(), default=0) < 0:
        ids = {members: index for index, members in enumerate(ids)}
    return {cpu: ids[members] for cpu, (members, _) in groups.items()}


def _members(folder: Path, stem: str) -> str:
    """Text that is equal for the CPUs of one group. Old kernels have only masks."""
    for name in (f"{stem}_list", f"{stem}_map"):
        if (folder / name).exists():
            return (folder / name).read_text()
    return (folder / stem).read_text()


def _node_members(folder: Path) -> CpuSet:
    if (folder / "cpulist").exists():
        return cpuset.parse((folder / "cpulist").read_text())
    return cpuset.parse_mask((folder / "cpumap").read_text())


def _int(path: Path) -> int:
    return int(path.read_text()) if path.exists() else -1


def _l3_folder(cpu: Path) -> Path | None:
    return next(
        (folder for folder in sorted(cpu.glob("cache/index*"), reverse=True) if _int(folder / "level") == 3), None
    )


def _core_types(sysfs: Path, folders: Mapping[int, Path]) -> dict[int, str]:
    atoms = sysfs / "devices" / "cpu_atom" / "cpus"  # Intel's hybrid CPUs.
    if atoms.exists():
        small = cpuset.parse(atoms.read_text())
    else:  # Arm's. Equal cores that boost differently are only a few percent apart.
        capacity = {cpu: _int(folder / "cpu_capacity") for cpu, folder in folders.items()}
        lowest, highest = min(capacity.values()), max(capacity.values())
        small = frozenset(cpu for cpu, power in capacity.items() if 0 < power == lowest < 0.8 * highest)
    return {cpu: "e-core" if cpu in small else "p-core" for cpu in folders} if small else {}
