"""CPU topologies: generated sysfs trees, and real machines' where a folder of them is at hand."""

import os
import tarfile
from collections import defaultdict
from pathlib import Path

import pytest

from driver import cpuset
from driver.topology import Cpu

# NAME.tar.gz holds a machine's sys/, and NAME.csv what lscpu says of it. util-linux's test data has that form.
SAMPLES = Path(os.environ.get("SYSFS_SAMPLES") or Path(__file__).parents[3] / "shared/data/sysfs")
REAL = [each.name.removesuffix(".tar.gz") for each in sorted(SAMPLES.glob("*.tar.gz"))] or [
    pytest.param("none", marks=pytest.mark.skip(reason="SYSFS_SAMPLES names no folder of real machines"))
]


def unpack(name, folder):
    with tarfile.open(SAMPLES / f"{name}.tar.gz") as tar:
        files = [each for each in tar if each.isfile() and "/devices/system/" in f"/{each.name}"]
        tar.extractall(folder, files, filter="data")
    return next(folder.rglob("devices/system")).parent.parent


def generate(sockets=2, nodes=2, l3s=2, cores=4, threads=2):
    """Each count is per the level before it. Siblings are numbered far apart, as on x86."""
    total = sockets * nodes * l3s * cores
    return [
        Cpu(
            thread * total + core, core, core // (nodes * l3s * cores), core // (l3s * cores), core // cores, "standard"
        )
        for thread in range(threads)
        for core in range(total)
    ]


LARGE = {"sockets": 4, "nodes": 2, "l3s": 8, "cores": 8, "threads": 2}  # 1,024 CPUs


def write_sysfs(cpus, root, offline=()):
    members = defaultdict(set)
    for each in cpus:
        for level in ("core", "socket", "numa_node", "l3"):
            members[level, getattr(each, level)].add(each.cpu)
    files = {"cpu/online": cpuset.show({each.cpu for each in cpus} - set(offline))}
    for each in cpus:
        files[f"node/node{each.numa_node}/cpulist"] = cpuset.show(members["numa_node", each.numa_node])
        if each.cpu not in offline:
            own = {
                "topology/core_id": each.core % 4,  # They repeat, as real ones do.
                "topology/physical_package_id": each.socket,
                "topology/thread_siblings_list": cpuset.show(members["core", each.core]),
                "topology/core_siblings_list": cpuset.show(members["socket", each.socket]),
                "cache/index3/level": 3,
                "cache/index3/shared_cpu_list": cpuset.show(members["l3", each.l3]),
            }
            files |= {f"cpu/cpu{each.cpu}/{name}": value for name, value in own.items()}
    for name, value in files.items():
        path = root / "devices/system" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{value}\n")
    return root
