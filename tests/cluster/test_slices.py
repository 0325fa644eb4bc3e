"""The driver's publisher against a real API server, for machines that we do not have."""

import asyncio
import uuid

import pytest

from driver import topology
from driver.cdi import CdiFolder
from driver.claims import Claims
from driver.kube import Kube
from driver.publisher import Publisher, Settings
from driver.readiness import Readiness
from driver.store import Store
from tests.support import machines

MODES = [("grouped", "numanode"), ("grouped", "socket"), ("auto", "machine"), ("individual", "numanode")]


def publish(api, node, machine, settings, folder):
    async def once():
        kube = await Kube.connect(str(api.sandbox.kubeconfig))
        try:
            claims = Claims(node, machine, settings.reserved, kube, Store(folder), CdiFolder(folder))
            await Publisher(node, settings, kube, claims, Readiness()).publish()
        finally:
            await kube.close()

    asyncio.run(once())
    return api.list("ResourceSlice", fieldSelector=f"spec.nodeName={node}")


@pytest.fixture
def node(api):
    name = f"node-{uuid.uuid4().hex[:8]}"
    api.apply({"kind": "Node", "metadata": {"name": name}})
    yield name
    api.delete("Node", name)


@pytest.mark.parametrize("name", [*machines.REAL, "generated"])
def test_the_api_server_accepts_the_slices_in_every_mode(api, node, name, tmp_path):
    if name == "generated":
        machine, reserved = topology.Topology(machines.generate(**machines.LARGE)), frozenset(range(24))
    else:
        machine = topology.read(machines.unpack(name, tmp_path))
        reserved = frozenset([min(machine.online)])
    for generation, (mode, group_by) in enumerate(MODES, 1):
        settings = Settings(mode, group_by, reserved)
        slices = publish(api, node, machine, settings, tmp_path)
        found = [device for each in slices for device in each["spec"]["devices"]]
        pool = {"name": node, "generation": generation, "resourceSliceCount": len(slices)}
        assert all(each["spec"]["pool"] == pool for each in slices)
        if mode == "individual":
            cpus = {each["attributes"]["dra.cpu/cpuID"]["int"] for each in found}
            assert cpus < machine.online - reserved and len(cpus) == len(found) == len(machine.online - reserved) - 1
        else:
            assert len(found) == len(slices)
            capacities = [each["capacity"]["dra.cpu/cpu"]["value"].replace("k", "000") for each in found]
            assert sum(map(int, capacities)) == len(machine.online - reserved) - 1
        assert publish(api, node, machine, settings, tmp_path) == slices, "publishing again writes nothing"


def test_a_single_pcie_root_is_published_where_the_server_has_no_lists(api, node, tmp_path):
    roots = {"pci0000:00": frozenset([0, 1]), "pci0000:80": frozenset([2, 3]), "pci0000:c0": frozenset([2, 3])}
    machine = topology.Topology(machines.generate(2, 1, 1, 2, 1), roots)
    slices = publish(api, node, machine, Settings("grouped", "numanode", frozenset()), tmp_path)
    found = [body["spec"]["devices"][0]["attributes"].get("resource.kubernetes.io/pcieRoot") for body in slices]
    assert found == [{"string": "pci0000:00"}, None]


def test_a_new_node_takes_auto_to_mean_what_it_means_on_the_others(api, node, tmp_path):
    """As if the gate had been off when the first node decided."""
    for body in api.list("ResourceSlice"):
        api.delete("ResourceSlice", body["metadata"]["name"])
    pool = {"name": "old", "generation": 1, "resourceSliceCount": 1}
    metadata = {"name": "old", "labels": {"dra.cpu/auto-mode": "individual"}}
    api.apply(
        {"kind": "ResourceSlice", "metadata": metadata, "spec": {"driver": "dra.cpu", "nodeName": "old", "pool": pool}}
    )
    machine = topology.Topology(machines.generate(1, 1, 1, 2, 1))
    [published] = publish(api, node, machine, Settings("auto", "numanode", frozenset()), tmp_path)
    for name in ("old", published["metadata"]["name"]):
        api.delete("ResourceSlice", name)
    assert [device["name"] for device in published["spec"]["devices"]] == ["cpudev000"]
