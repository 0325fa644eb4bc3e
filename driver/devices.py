"""The devices that a node offers. Names and attributes are those of kubernetes-sigs/dra-driver-cpu."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from driver import cpuset
from driver.base import DRIVER, DriverError
from driver.cpuset import CpuSet
from driver.topology import Cpu, Topology

GROUPINGS = ("numanode", "socket", "machine")
INDIVIDUAL = "individual"
DEVICES_PER_SLICE = 128
NO_CPU = -1
PCIE_ROOT = "resource.kubernetes.io/pcieRoot"
_PREFIXES = {"numanode": "numa[0-9]+", "socket": "socket[0-9]+", "machine": "machine", INDIVIDUAL: "[0-9]{1,5}"}
_MOST_ROOTS = 32  # A device may have 48 values in all.

Attributes = Mapping[str, int | bool | str | tuple[str, ...]]


@dataclass(frozen=True)
class Layout:
    """All that decides which CPUs a device's name stands for."""

    grouping: str  # One of GROUPINGS, or INDIVIDUAL.
    reserved: CpuSet
    numbering: tuple[int, ...] = ()  # The CPU of each individual device. Empty stands for release 0.1.0's order.

    def __str__(self) -> str:
        mode = INDIVIDUAL if self.grouping == INDIVIDUAL else f"grouped by {self.grouping}"
        return f"{mode}, reserving {cpuset.show(self.reserved) or 'no CPUs'}"


@dataclass(frozen=True)
class Device:
    name: str
    cpus: CpuSet
    attributes: Attributes
    grouped: bool
    withheld: int = 0  # How many of its CPUs are not offered, so that they are left for the shared pool.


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


def layout(topology: Topology, grouping: str, reserved: CpuSet) -> Layout:
    return Layout(grouping, reserved, numbering(topology, reserved) if grouping == INDIVIDUAL else ())


def numbering(topology: Topology, reserved: CpuSet) -> tuple[int, ...]:
    """By each core's lowest usable CPU, as upstream has it, so that a move in either direction renames nothing."""
    return tuple(
        cpu for core in sorted(sorted(core - reserved) for core in topology.groups("core").values()) for cpu in core
    )


def numbered(topology: Topology, layout: Layout) -> Layout:
    """With its numbering spelled out, so that it outlasts a CPU that goes offline."""
    if layout.numbering or layout.grouping != INDIVIDUAL:
        return layout
    cores = sorted(topology.groups("core").values(), key=min)
    return replace(layout, numbering=tuple(cpu for core in cores for cpu in sorted(core - layout.reserved)))


def grouping_of(name: str) -> str:
    return next((grouping for grouping, rest in _PREFIXES.items() if re.fullmatch(f"cpudev{rest}", name)), "")


def index_of(name: str) -> int:
    return int(name.removeprefix("cpudev"))


def by_name(topology: Topology, current: Layout) -> dict[str, Device]:
    """Every grouping's names, since a claim may have been allocated just before the layout changed."""
    others = [
        layout(topology, grouping, current.reserved)
        for grouping in (*GROUPINGS, INDIVIDUAL)
        if grouping != current.grouping
    ]
    return {device.name: device for variant in (*others, current) for device in devices(topology, variant)}


def offered(all_devices: list[Device], kept: int | None) -> list[Device]:
    """One CPU fewer, so that the scheduler cannot empty the shared pool. In a group it may be any of them."""
    return [
        replace(device, withheld=1) if kept in device.cpus else device
        for device in all_devices
        if device.cpus != {kept}
    ]


def with_pcie_roots(device: Device, topology: Topology, *, as_list: bool) -> Device:
    """Where the cluster has no lists, only a single root can be named."""
    roots = tuple(sorted(root for root, cpus in topology.pcie_roots.items() if cpus & device.cpus))
    if not roots or len(roots) > (_MOST_ROOTS if as_list else 1):
        return device
    return replace(device, attributes={**device.attributes, PCIE_ROOT: roots if as_list else roots[0]})


def devices(topology: Topology, layout: Layout) -> list[Device]:
    usable = topology.online - layout.reserved
    smt = {f"{DRIVER}/smtEnabled": topology.threads_per_core > 1}
    if layout.grouping == INDIVIDUAL:
        return [
            Device(f"cpudev{index:03d}", frozenset([cpu]), {**_individual(topology.cpus[cpu]), **smt}, grouped=False)
            for index, cpu in enumerate(numbered(topology, layout).numbering)
            if cpu in usable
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
    has_lists = any(isinstance(device.attributes.get(PCIE_ROOT), tuple) for device in all_devices)
    size = 1 if any(device.grouped for device in all_devices) else DEVICES_PER_SLICE // (2 if has_lists else 1)
    return [all_devices[start : start + size] for start in range(0, len(all_devices), size)]


def _numa(cpu: Cpu) -> dict[str, int]:
    return dict.fromkeys(("resource.kubernetes.io/numaNode", f"{DRIVER}/numaNodeID", "dra.net/numaNode"), cpu.numa_node)


def _socket(cpu: Cpu) -> dict[str, int]:
    return {f"{DRIVER}/socketID": cpu.socket}


def _individual(cpu: Cpu) -> Attributes:
    own: Attributes = {"cpuID": cpu.cpu, "coreID": cpu.core, "cacheL3ID": cpu.l3, "coreType": cpu.core_type}
    return {**_numa(cpu), **_socket(cpu), **{f"{DRIVER}/{key}": value for key, value in own.items()}}
