"""The devices that a node offers. Names and attributes are those of kubernetes-sigs/dra-driver-cpu."""

from collections.abc import Mapping
from dataclasses import dataclass

from driver import cpuset
from driver.base import DRIVER, DriverError
from driver.cpuset import CpuSet
from driver.topology import Cpu, Topology

GROUPINGS = ("numanode", "socket", "machine")
INDIVIDUAL = "individual"
DEVICES_PER_SLICE = 128

Attributes = Mapping[str, int | bool | str]


@dataclass(frozen=True)
class Layout:
    """All that decides which CPUs a device's name stands for."""

    grouping: str  # One of GROUPINGS, or INDIVIDUAL.
    reserved: CpuSet

    def __str__(self) -> str:
        mode = INDIVIDUAL if self.grouping == INDIVIDUAL else f"grouped by {self.grouping}"
        return f"{mode}, reserving {cpuset.show(self.reserved) or 'no CPUs'}"


@dataclass(frozen=True)
class Device:
    name: str
    cpus: CpuSet
    attributes: Attributes
    grouped: bool


def parse_reserved(text: str, topology: Topology) -> CpuSet:
    try:
        reserved = cpuset.parse(text)
    except DriverError as error:
        raise DriverError(f"reservedCPUs: {error}.") from error
    online = cpuset.show(topology.online)
    if unknown := reserved - topology.online:
        raise DriverError(f"reservedCPUs names {cpuset.show(unknown)}, but this node's online CPUs are {online}.")
    if reserved == topology.online:
        raise DriverError(f"reservedCPUs names every CPU of this node ({online}); leave some for pods.")
    return reserved


def devices(topology: Topology, layout: Layout) -> list[Device]:
    usable = topology.online - layout.reserved
    smt = {f"{DRIVER}/smtEnabled": topology.threads_per_core > 1}
    if layout.grouping == INDIVIDUAL:
        cores = sorted(topology.groups("core").values(), key=min)
        ordered = [topology.cpus[cpu] for core in cores for cpu in sorted(core & usable)]
        return [
            Device(f"cpudev{index:03d}", frozenset([each.cpu]), {**_individual(each), **smt}, grouped=False)
            for index, each in enumerate(ordered)
        ]

    def group(name: str, cpus: CpuSet) -> Device:
        first = topology.cpus[min(cpus)]
        place = {"numanode": {**_numa(first), **_socket(first)}, "socket": _socket(first), "machine": {}}
        return Device(name, cpus, {**place[layout.grouping], f"{DRIVER}/numCPUs": len(cpus), **smt}, grouped=True)

    if layout.grouping == "machine":
        return [group("cpudevmachine", usable)]
    word, level = ("numa", "numa_node") if layout.grouping == "numanode" else ("socket", "socket")
    return [
        group(f"cpudev{word}{key:03d}", cpus & usable) for key, cpus in topology.groups(level).items() if cpus & usable
    ]


def slices(all_devices: list[Device]) -> list[list[Device]]:
    # The scheduler of 1.34 looks for consumable capacity only in a slice's first device.
    size = 1 if any(each.grouped for each in all_devices) else DEVICES_PER_SLICE
    return [all_devices[start : start + size] for start in range(0, len(all_devices), size)]


def _numa(cpu: Cpu) -> dict[str, int]:
    return dict.fromkeys(("resource.kubernetes.io/numaNode", f"{DRIVER}/numaNodeID", "dra.net/numaNode"), cpu.numa_node)


def _socket(cpu: Cpu) -> dict[str, int]:
    return {f"{DRIVER}/socketID": cpu.socket}


def _individual(cpu: Cpu) -> Attributes:
    own: Attributes = {"cpuID": cpu.cpu, "coreID": cpu.core, "cacheL3ID": cpu.l3, "coreType": cpu.core_type}
    return {**_numa(cpu), **_socket(cpu), **{f"{DRIVER}/{key}": value for key, value in own.items()}}
