import itertools
import random
from collections import Counter
from decimal import Decimal

import pytest

from driver import cpuset
from driver.allocate import pick
from driver.assign import assign
from driver.base import DriverError
from driver.devices import Layout, devices
from driver.parameters import POLICIES
from driver.resource_api import Allocation, Config, Result
from driver.topology import Topology
from tests.support.machines import generate

MACHINE = Topology(generate(sockets=2, nodes=1, l3s=2, cores=2, threads=2))  # CPU n's sibling is n + 8.
DEVICES = {each.name: each for by in ("socket", "individual") for each in devices(MACHINE, Layout(by, frozenset([7])))}
FREE = MACHINE.online - {7}


def claim(*results, requests=(), from_class=False, **config):
    configs = (Config("p", {"apiVersion": "v1alpha1", "cpuConfig": config}, requests, from_class),) if config else ()
    return Allocation(tuple(results), configs)


def socket(count, request="r", index=0):
    return Result(request, f"cpudevsocket00{index}", Decimal(count))


def whole_units(machine, cpus, level):
    return [unit for unit in machine.groups(level).values() if unit <= cpus]


def is_possible(machine, free, count, policy):
    if policy == "packed":
        return count <= len(free)
    if policy == "spread":
        return count <= len({machine.cpus[cpu].core for cpu in free})
    sizes = Counter(map(len, whole_units(machine, free, "core" if policy == "wholeCores" else "l3")))
    choices = [range(0, size * number + 1, size) for size, number in sizes.items()]
    return any(sum(each) == count for each in itertools.product(*choices))


@pytest.mark.parametrize("seed", range(8))
def test_claims_come_and_go_on_random_machines(seed):
    rng, served = random.Random(seed), Counter()
    for _ in range(25):
        cpus = generate(*(rng.randint(1, 2) for _ in range(3)), rng.randint(2, 4), rng.choice([1, 2, 4]))
        machine = Topology(each for each in cpus if each.cpu < 2 or rng.random() > 0.1)  # The rest are offline.
        reserved = frozenset(cpu for cpu in machine.online if cpu > 1 and rng.random() < 0.1)
        offered = {each.name: each for each in devices(machine, Layout(rng.choice(["numanode", "machine"]), reserved))}
        held = []
        for _ in range(30):
            if held and rng.random() < 0.4:
                held.pop(rng.randrange(len(held)))
            free = machine.online - reserved - frozenset().union(*held)
            device, count, policy = rng.choice(list(offered.values())), rng.randint(1, 8), rng.choice(POLICIES)
            allocation = claim(Result("r", device.name, Decimal(count)), policy=policy)
            if not is_possible(machine, free & device.cpus, count, policy) or count == len(free):
                with pytest.raises(DriverError):
                    assign(allocation, machine, offered, free)
                continue
            got = assign(allocation, machine, offered, free)
            assert len(got) == count and got <= free & device.cpus
            if policy == "spread":
                assert len({machine.cpus[cpu].core for cpu in got}) == count
            elif policy != "packed":
                assert got == frozenset().union(*whole_units(machine, got, "core" if policy == "wholeCores" else "l3"))
            elif any(len(free & device.cpus & each) >= count for each in machine.groups("socket").values()):
                assert len({machine.cpus[cpu].socket for cpu in got}) == 1
            held.append(got)
            served[policy] += 1
    assert served.keys() == set(POLICIES)


@pytest.mark.parametrize(
    ("taken", "count", "policy", "expected"),
    [
        ("", 2, "packed", "0,8"),
        ("", 4, "packed", "0-1,8-9"),
        ("", 10, "packed", "0-4,8-12"),
        ("5", 1, "packed", "13"),
        ("0-1", 2, "packed", "2,10"),
        ("0", 2, "spread", "2-3"),
        ("0", 2, "wholeCores", "1,9"),
        ("0", 4, "wholeL3", "2-3,10-11"),
    ],
)
def test_a_claim_stays_close_together(taken, count, policy, expected):
    assert cpuset.show(pick(MACHINE, MACHINE.online - cpuset.parse(taken), count, policy)) == expected


def test_named_cpus_are_served_before_picked_ones():
    allocation = claim(socket(6, "picked"), socket(2, "named/first"), requests=("named",), cpuset="0,8")
    assert cpuset.show(assign(allocation, MACHINE, DEVICES, FREE)) == "0-3,8-11"


def test_admin_access_takes_no_cpus():
    assert assign(claim(Result("r", "cpudevsocket000", admin_access=True)), MACHINE, DEVICES, FREE) == frozenset()


@pytest.mark.parametrize(
    ("allocation", "cause"),
    [
        (claim(socket("1.5")), "asks for 1.5 CPUs; ask for a whole number"),
        (claim(socket(3), policy="wholeCores"), r"cannot make 3 CPUs from the wholly free cores \(3 of 2 CPUs\)"),
        (claim(socket(5), policy="spread"), "needs 5 cores, but only 4"),
        (claim(socket(1), cpuset="99"), "names 99: not online"),
        (claim(socket(1), cpuset="7"), "names 7: in reservedCPUs"),
        (claim(socket(1), cpuset="0"), "names 0: held by another claim"),
        (claim(socket(1), cpuset="1-2"), "names 2 CPUs, but the request is for 1"),
        (claim(socket(1), cpuset="4"), "does not match the allocated device"),
        (claim(socket(1), cpuset="1", from_class=True), "set it in the claim"),
        (claim(Result("r", "cpudev000")), "CPU 0 .* is held"),
        (claim(Result("r", "cpudev002"), Result("r", "cpudev003"), policy="spread"), "break the policy spread"),
        (claim(socket(7), socket(7, index=1)), "last shared CPUs"),
    ],
)
def test_a_request_that_cannot_be_met_says_why(allocation, cause):
    with pytest.raises(DriverError, match=cause):
        assign(allocation, MACHINE, DEVICES, FREE - {0})
