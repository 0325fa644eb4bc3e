import csv
import json
from collections import defaultdict

import pytest
from click.testing import CliRunner

from driver import cpuset, devices, topology
from driver.base import DriverError
from driver.cli import main
from tests.support import machines


def printed(sysfs):
    return json.loads(CliRunner().invoke(main, ["topology", "--sysfs", str(sysfs), "-o", "json"]).output)


def grouping(rows, key):
    groups = defaultdict(set)
    for row in rows:
        groups[str(row[key] or 0)].add(int(row["cpu"]))
    return sorted(map(sorted, groups.values()))


@pytest.mark.parametrize("name", machines.REAL)
def test_a_real_machine_groups_as_lscpu_says(name, tmp_path):
    ours = printed(machines.unpack(name, tmp_path))
    lscpu = list(csv.DictReader((machines.SAMPLES / f"{name}.csv").read_text().splitlines()))
    assert grouping(ours, "numaNode") == grouping(lscpu, "node")
    if name.startswith("arm"):  # lscpu starts its numbers again for each type of core.
        assert grouping(ours, "core") == [[cpu] for cpu in range(8)]
        assert grouping(ours, "coreType") == [[0, 1, 2], [3, 4, 5, 6, 7]]
    else:
        assert grouping(ours, "core") == grouping(lscpu, "core")
        assert grouping(ours, "socket") == grouping(lscpu, "socket")


def test_a_generated_machine_reads_back_without_its_offline_cpus(tmp_path):
    cpus = machines.generate(**machines.LARGE)
    found = topology.read(machines.write_sysfs(cpus, tmp_path, offline=[1000]))
    assert list(found.cpus.values()) == [each for each in cpus if each.cpu != 1000]


def test_intel_hybrid_cores(tmp_path):
    machines.write_sysfs(machines.generate(1, 1, 1, 3, 1), tmp_path)
    (tmp_path / "devices/cpu_atom").mkdir()
    (tmp_path / "devices/cpu_atom/cpus").write_text("1-2\n")
    assert [each["coreType"] for each in printed(tmp_path)] == ["p-core", "e-core", "e-core"]


def test_a_folder_that_is_no_sysfs(tmp_path):
    result = CliRunner().invoke(main, ["topology", "--sysfs", str(tmp_path)])
    assert result.exit_code == 1 and "should stand for /sys" in result.output


def test_individual_devices_have_siblings_adjacent_and_skip_reserved_cpus():
    machine = topology.Topology(machines.generate(1, 1, 1, 3, 2))
    found = devices.devices(machine, devices.Layout("individual", frozenset([0])))
    assert [(each.name, *each.cpus) for each in found] == [
        (f"cpudev00{n}", cpu) for n, cpu in enumerate([3, 1, 4, 2, 5])
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("3-1", "runs backwards"), ("0,,1", "not a CPU number"), ("2-9", "names 4-9, but"), ("0-3", "every CPU")],
)
def test_bad_reserved_cpus(text, cause):
    with pytest.raises(DriverError, match=f"reservedCPUs.*{cause}"):
        devices.parse_reserved(text, topology.Topology(machines.generate(1, 1, 1, 2, 2)))


def test_lists_as_people_type_them():
    assert cpuset.show(cpuset.parse(" 8, 0 - 2,1,3\n")) == "0-3,8"
