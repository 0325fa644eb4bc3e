"""A pin outlasts migrations, upgrades, crashes and changes of the settings. PIN_SEED and PIN_STEPS choose the play."""

import asyncio
import json
import os
import random
import shutil

import pytest

from driver import cpuset, devices, files, publisher, topology
from driver.base import DriverError
from driver.devices import GROUPINGS, INDIVIDUAL, Layout
from driver.publisher import Settings
from driver.recovery import Running
from tests.support import machines
from tests.support.node_model import Node

SEED, STEPS = int(os.environ.get("PIN_SEED", "18")), int(os.environ.get("PIN_STEPS", "150"))
NONE, ZERO = frozenset(), frozenset([0])
EIGHT = topology.Topology(machines.generate(1, 1, 1, 4, 2))  # Siblings (0,4) to (3,7).


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    monkeypatch.setattr(publisher, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(files.os, "fsync", lambda _: None)


def playing(test):
    def run(tmp_path):
        asyncio.run(test(Node(EIGHT, tmp_path)))

    run.__name__ = test.__name__
    return run


async def ours(node, mode="individual", reserved=NONE, group_by="machine"):
    await node.start_ours(Settings(mode, group_by, reserved))
    await node.publish()


def offered_cpus(node):
    return [cpu for _, cpu in node.room().values()]


@playing
async def test_a_second_migration_believes_the_node_and_not_the_old_state(node):
    await ours(node)
    dead = await node.prepare(node.place({"cpudev000": 1}))
    node.start_upstream(devices.layout(EIGHT, INDIVIDUAL, NONE))
    await node.end(dead)
    live = await node.prepare(node.place({"cpudev002": 1}))

    await ours(node)

    assert {uid: held.cpus for uid, held in node.books.state.claims.items()} == {live.name: live.cpus}


@playing
async def test_new_devices_are_numbered_as_upstream_numbers_them(node):
    await ours(node, reserved=ZERO)
    assert offered_cpus(node) == [1, 5, 2, 6, 3, 7]


@playing
async def test_a_device_of_release_0_1_0_keeps_its_cpu_until_the_node_is_vacant(node):
    node.start_upstream(Layout(INDIVIDUAL, ZERO))
    waiting = node.place({"cpudev000": 1})
    node.server.slices.clear()
    old = {"formatVersion": 1, "layout": {"grouping": "individual", "reserved": "0"}, "claims": {}}
    (node.folder / "state.json").write_text(json.dumps(old))

    await ours(node, reserved=ZERO)
    assert (await node.prepare(waiting)).cpus == waiting.promised == {4}

    await node.end(waiting)
    await node.publish()
    assert offered_cpus(node)[:2] == [1, 5]


@playing
async def test_new_reserved_cpus_wait_for_a_claim_that_is_only_allocated(node):
    await ours(node)
    waiting = node.place({"cpudev001": 1})
    await ours(node, reserved=ZERO)
    [marks] = [body["metadata"] for body in node.server.slices.values()]
    assert marks["annotations"] == {
        "dra.cpu/waiting-for": "it is individual, reserving no CPUs, and will be individual, reserving 0"
    }
    assert (await node.prepare(waiting)).cpus == waiting.promised


@playing
async def test_auto_keeps_its_mode_when_the_gate_is_turned_on_or_off(node):
    node.server.has_gate = False
    await ours(node, "auto")
    node.server.has_gate = True
    await ours(node, "auto")
    assert "cpudev000" in node.room()

    await ours(node, "grouped")
    await ours(node, "auto")
    node.server.has_gate = False
    with pytest.raises(DriverError, match="write claims with `count`"):
        await ours(node, "auto")


@playing
async def test_a_running_container_is_the_last_witness_and_a_forged_variable_is_none(node):
    await ours(node, "grouped")
    pod = await node.prepare(node.place({"cpudevmachine": 2}))
    unprepared = node.place({"cpudevmachine": 1})
    node.stop()
    shutil.rmtree(node.cdi)
    (node.folder / "state.json").unlink()
    await ours(node, "grouped")
    assert node.books.cpus_for(pod.name, [pod.name]) == cpuset.show(pod.cpus)

    forged = [
        Running("stranger", {unprepared.name: frozenset([7])}, frozenset([7])),
        Running(unprepared.name, {unprepared.name: EIGHT.online}, EIGHT.online),
    ]
    node.books.running, node.books._is_checked = lambda: forged, False
    await node.books.check()
    assert list(node.books.state.claims) == [pod.name]


@playing
async def test_a_claim_that_is_gone_keeps_its_cpus_only_while_its_container_runs(node):
    await ours(node, "grouped")
    pod = await node.prepare(node.place({"cpudevmachine": 2}))
    del node.server.claims[pod.name]
    await ours(node, "grouped")
    assert not await node.books.audit() and node.books.state.held == pod.cpus
    del node.pods[pod.name]
    assert await node.books.audit() and not node.books.state.claims


@playing
async def test_an_outage_of_the_api_server_holds_back_only_books_that_are_in_doubt(node):
    await ours(node, "grouped")
    pod = await node.prepare(node.place({"cpudevmachine": 1}))
    node.server.is_down = True
    await node.start_ours(Settings("grouped", "machine", NONE))
    assert node.books.state.held == pod.cpus

    node.start_upstream(Layout("machine", NONE))
    theirs = await node.prepare(node.place({"cpudevmachine": 1}))
    with pytest.raises(DriverError, match="Cannot check the CDI files"):
        await node.start_ours(Settings("grouped", "machine", NONE))
    assert theirs.name in str(list(node.cdi.iterdir()))


@playing
async def test_a_claim_for_a_pod_group_is_refused(node):
    await ours(node)
    pod = node.place({"cpudev000": 1})
    group = {"apiGroup": "scheduling.k8s.io", "resource": "podgroups", "name": "gang", "uid": "gang"}
    node.server.claims[pod.name]["status"]["reservedFor"] = [group]
    with pytest.raises(DriverError, match="reserved for podgroups/gang"):
        await node.prepare(pod)


class Play:
    def __init__(self, node, chance):
        self.node, self.chance = node, chance
        self.settings, self.old_states = self._settings(), []
        self.seen = set()

    def _settings(self):
        online = sorted(self.node.topology.online)
        reserved = frozenset(self.chance.sample(online, self.chance.randrange(min(3, len(online)))))
        return Settings(self.chance.choice(["grouped", "individual"]), self.chance.choice(GROUPINGS), reserved)

    async def step(self):
        steps = [self.place] * 5 + [self.prepare] * 4 + [self.end] * 3 + [self.drain, self.restart, self.reconfigure]
        await self.chance.choice([*steps, self.crash, self.go_back, self.lose_a_file])()
        if self.node.books:
            await self.node.publish()
            self.check()

    async def place(self):
        # Upstream would give away the last shared CPU, which we then could not grant.
        room, chance = self.node.room(), self.chance
        most = sum(left for left, _ in room.values()) - self.node.is_upstream
        if most > 0:
            shares = {}
            for name in chance.sample(sorted(room), chance.randint(1, len(room))):
                if count := min(most - sum(shares.values()), chance.choice([1, room[name][0]])):
                    shares[name] = count
            self.node.place(shares)

    async def prepare(self):
        if self.node.pods:
            await self.node.prepare(self.chance.choice(list(self.node.pods.values())))

    async def end(self):
        if self.node.pods:
            await self.node.end(self.chance.choice(list(self.node.pods.values())), is_told=self.chance.random() < 0.8)

    async def drain(self):
        for pod in list(self.node.pods.values()):
            await self.node.end(pod)

    async def restart(self):
        self.seen.add("migration" if self.node.is_upstream else "restart")
        await self.node.start_ours(self.settings)
        assert self.node.books.state.claims.keys() <= self.node.pods.keys()

    async def reconfigure(self):
        if not self.node.is_upstream:
            self.settings = self._settings()
        await self.restart()

    async def crash(self):
        """Between the write of the state and that of the CDI file."""
        waiting = [pod for pod in self.node.pods.values() if not pod.cpus]
        if self.node.books and waiting:
            await self.node.books.prepare("ns", waiting[0].name, waiting[0].name)
            next(self.node.cdi.glob(f"*-{waiting[0].name}.json")).unlink()
            await self.restart()

    async def go_back(self):
        """With the settings that are in force, and once the kubelet has no Prepare under way."""
        if (books := self.node.books) and books.state.layout:
            for pod in list(self.node.pods.values()):
                await self.node.prepare(pod)
            layout = books.state.layout
            mode = "individual" if layout.grouping == INDIVIDUAL else "grouped"
            self.settings = Settings(mode, "machine" if mode == "individual" else layout.grouping, layout.reserved)
            self.node.start_upstream(layout)

    async def lose_a_file(self):
        """The state goes back in time or is deleted, or the CDI files are."""
        if self.node.books:
            state = self.node.folder / "state.json"
            self.old_states.append((self.node.books.state.layout, state.read_text()))
            match self.chance.choice(["stale", "state", "cdi"]):
                case "stale":
                    current = self.node.books.state.layout
                    state.write_text(
                        self.chance.choice([text for layout, text in self.old_states if layout == current])
                    )
                case "state" if self.node.books.reserved == self.settings.reserved:
                    state.unlink()
                case _:
                    shutil.rmtree(self.node.cdi)
            await self.restart()

    def check(self):
        books, running = self.node.books, [pod for pod in self.node.pods.values() if pod.cpus]
        assert sum(len(held.cpus) for held in books.state.claims.values()) == len(books.state.held)
        assert books.shared and books.shared.isdisjoint(books.state.held)
        for pod in running:
            assert books.cpus_for(pod.name, [pod.name]) == cpuset.show(pod.cpus)
            assert len(pod.cpus) == pod.count and pod.promised in (None, pod.cpus)
        self.seen |= {"pins"} if running else set()


def play(machine, folder, seed):
    async def run():
        game = Play(Node(machine, folder), random.Random(seed))
        await game.restart()
        for _ in range(STEPS):
            await game.step()
        await game.restart()
        await game.drain()
        await game.node.publish()
        usable = machine.online - game.settings.reserved
        assert game.node.books.shared == usable
        assert sum(left for left, _ in game.node.room().values()) == len(usable) - 1
        return game.seen

    return asyncio.run(run())


@pytest.mark.parametrize("seed", range(SEED, SEED + 6))
def test_no_history_loses_moves_or_doubles_a_pin(tmp_path, seed):
    machine = topology.Topology(machines.generate(2, 1 + seed % 2, 1, 2, 2))
    assert play(machine, tmp_path, seed) >= {"pins", "migration"}


@pytest.mark.parametrize("name", machines.REAL)
def test_nor_on_a_real_machine(tmp_path, name):
    machine = topology.read(machines.unpack(name, tmp_path / "sys"))
    assert "pins" in play(machine, tmp_path, f"{SEED}{name}") or len(machine.online) < 3
