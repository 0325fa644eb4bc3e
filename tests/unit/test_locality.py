"""Memory and PCIe roots that are local to a claim's CPUs."""

import pytest

from driver import devices, parameters, topology
from driver.assign import assign
from driver.base import DriverError
from driver.devices import PCIE_ROOT, Layout
from driver.resource_api import Allocation, Config, Result
from tests.support import charts, machines

CPUS = machines.generate(2, 1, 1, 2, 1)  # 0 and 1 are on the NUMA node 0, and 2 and 3 on the node 1.


def grant(machine, device, count=None, **config):
    wanted = Config("config", {"apiVersion": "v1alpha1", "cpuConfig": {"memory": "local", **config}})
    offered = devices.by_name(machine, Layout("machine", frozenset()))
    return assign(Allocation((Result("cpus", device, count),), (wanted,)), machine, offered, machine.online)


def test_local_memory_takes_cpus_that_have_some():
    machine = topology.Topology(CPUS, memoryless=frozenset([0]))
    assert grant(machine, "cpudevmachine", 2) == {2, 3}
    assert machine.memory_near(frozenset([1, 2])) == {1}


@pytest.mark.parametrize(
    ("device", "count", "config"),
    [
        ("cpudevnuma000", 1, {}),
        ("cpudev001", None, {}),
        ("cpudevmachine", 3, {}),
        ("cpudevmachine", 1, {"cpuset": "0"}),
    ],
)
def test_a_numa_node_without_memory_is_named(device, count, config):
    with pytest.raises(DriverError, match="NUMA node 0, which has no memory"):
        grant(topology.Topology(CPUS, memoryless=frozenset([0])), device, count, **config)


@pytest.mark.parametrize("value", ["Local", True, None, ["local"]])
def test_any_other_placement_is_refused(value):
    [problem] = parameters.problems({"apiVersion": "v1alpha1", "cpuConfig": {"memory": value}}, "p", from_class=True)
    assert problem.startswith("p.cpuConfig.memory: ") and 'write "local"' in problem


def test_roots_and_memory_are_read_from_sysfs(tmp_path):
    machines.write_sysfs(CPUS, tmp_path)
    roots = {"0000:00": "0-1", "0000:80": "2-3", "0000:c0": "2-3", "0000:ff": "garbage"}
    files = {f"devices/pci{bus}/pci_bus/{bus}/cpulistaffinity": f"{cpus}\n" for bus, cpus in roots.items()}
    charts.write(files | {"devices/system/node/has_memory": "1\n"}, tmp_path)
    machine = topology.read(tmp_path)

    def attribute(as_list):
        groups = devices.devices(machine, Layout("numanode", frozenset()))
        return [devices.with_pcie_roots(group, machine, as_list=as_list).attributes.get(PCIE_ROOT) for group in groups]

    assert machine.memoryless == {0}
    assert attribute(as_list=False) == ["pci0000:00", None]
    assert attribute(as_list=True) == [("pci0000:00",), ("pci0000:80", "pci0000:c0")]
