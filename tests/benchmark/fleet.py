"""A hub: how soon a real member's fault shows in a set's status, and what many simulated members cost.

MEMBERS narrows the run to some of "real 250 500 1000", and PHASES to some of "upgrades idling faults outages ending".
"""

import json
import os
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import requests

from provisioner.api.names import SYSTEM_NAMESPACE
from provisioner.api.set_names import CLUSTER
from tests.benchmark.measure import cluster, cpu_seconds, memory_mb, percentile
from tests.benchmark.simulated_members import Simulator
from tests.support.controller import Controller
from tests.support.fleet import Set, Site, stage
from tests.support.meter import Meter
from tests.support.waiting import eventually
from tests.support.web import Web

MEMBERS = os.environ.get("MEMBERS", "real 250 500 1000").split()
PHASES = os.environ.get("PHASES", "upgrades idling faults outages ending").split()
SAMPLES, IDLE = 12, 60


def versions(api, kind):
    """Each object of a kind as it changes. A server that has just started may refuse the first watch."""
    with suppress(requests.RequestException):  # It ends with the cluster.
        while True:
            events = map(json.loads, filter(None, api.watch(kind)))
            yield from (event["object"] for event in events if "object" in event)
            time.sleep(0.1)


class Follower:
    """Watches the one object of a kind, and notes when each version arrives."""

    def __init__(self, api, kind):
        self.body, self.largest_status = {}, 0
        self._arrived, self._news = 0.0, threading.Condition()
        threading.Thread(target=self._follow, args=(api, kind), daemon=True).start()

    def _follow(self, api, kind):
        for body in versions(api, kind):
            with self._news:
                self._arrived, self.body = time.monotonic(), body
                self.largest_status = max(self.largest_status, len(json.dumps(body.get("status"))))
                self._news.notify_all()

    def when(self, holds):
        """The arrival of a version with such a status."""
        with self._news:
            is_met = self._news.wait_for(lambda: "status" in self.body and holds(self.body["status"]), 900)
            assert is_met, self.body.get("status", {}).get("conditions")
            return self._arrived

    def counts(self, generation=0, **summary):
        return self.when(
            lambda status: (
                status.get("observedGeneration", 0) >= generation
                and all(status.get("summary", {}).get(key, 0) == count for key, count in summary.items())
            )
        )


def first_saying(api, kind, words, times):
    """Starts a thread that notes when a condition of that kind's first has these words."""

    def follow():
        for body in versions(api, kind):
            if words in json.dumps(body.get("status", {}).get("conditions")):
                times[kind] = time.monotonic()
                return

    (thread := threading.Thread(target=follow, daemon=True)).start()
    return thread


@contextmanager
def running(api, folder, *flags):
    controller = Controller(api.sandbox, folder)
    try:
        yield controller.ensure(flags=flags)
    finally:
        controller.kill()


def real_members():
    """The fault is a template that fails with one member's values."""
    with ExitStack() as stack:
        (api, folder), web, sites = stack.enter_context(cluster(controller=False)), stack.enter_context(Web()), []
        stack.enter_context(running(api, folder, "--fleet"))
        for name in ("oslo", "lima", "pune"):
            member, its_folder = stack.enter_context(cluster(controller=False))
            controller = stack.enter_context(running(member, its_folder))
            sites.append(Site(api, name, member.sandbox, controller).register(tier="edge", site=name))
        edge, delays = Set(api, web), []
        for number in range(SAMPLES):
            edge.greet("hello").wait()
            site, words, times = sites[number % 3], f"fault number {number}", {}
            threads = [
                first_saying(site.api, "BundleDeployment", words, times),
                first_saying(api, "BundleSet", words, times),
            ]
            bad = {"clusterSelector": {"matchLabels": {"site": site.name}}, "values": {"bad": words}}
            edge.apply(edge.entry(values={"greeting": "hello"}, overrides=[bad]))
            for thread in threads:
                thread.join(60)
            delays.append(times["BundleSet"] - times["BundleDeployment"])
    print(f"A real member's fault shows in the set's status after: {spread(delays)}", flush=True)


def spread(delays):
    return f"median {percentile(delays, 0.5):.2f} s, longest {max(delays):.2f} s"


class Bench:
    """A real hub and its API server, with simulated members. One in a hundred is a canary."""

    def __init__(self, api, web, meter, hub, simulator):
        self.api, self.meter, self.hub, self.simulator = api, meter, hub, simulator
        self.count = len(simulator.kubeconfigs)
        self.all = range(self.count)
        self.set, self.follower = Set(api, web, "edge"), Follower(api, "BundleSet")
        self._requests, self._watched = Counter(), 0
        meter.loses = self._note_event

    def _note_event(self, line):
        self._watched += len(line)
        return False

    def register(self):
        for number, kubeconfig in enumerate(self.simulator.kubeconfigs):
            name = f"site-{number:05}"
            labels = {CLUSTER: name, "tier": "edge", "stage": "main" if number % 100 else "canary"}
            metadata = {"name": name, "namespace": SYSTEM_NAMESPACE, "labels": labels}
            self.api.apply({"kind": "Secret", "metadata": metadata, "stringData": {"value": json.dumps(kubeconfig)}})

    def order(self, action=None, numbers=()):
        self._requests += self.simulator.order(action, numbers)

    def processes(self):
        """The hub's, and then its children's, of which the CEL evaluator is the only one that lasts."""
        if not self.hub.process:
            return []
        pid = self.hub.process.pid
        return [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]

    @contextmanager
    def phase(self, title):
        self.order()
        self._requests, self._watched, self.meter.exchanges = Counter(), 0, []
        cpu, began, audited = sum(map(cpu_seconds, self.processes())), time.monotonic(), self.api.controller_writes()
        yield
        seconds, exchanges = time.monotonic() - began, self.meter.take(quiet=1)
        self.order()
        own, *children = map(memory_mb, self.processes())
        size = self._watched + sum(exchange.sent + exchange.size for exchange in exchanges)
        print(
            f"{title:<26} {sum(map(cpu_seconds, self.processes())) - cpu:6.2f} s of CPU in {seconds:5.1f} s;"
            f" peak {own:.0f} + {sum(children):.0f} MB;"
            f" own server: {len(exchanges)} requests, {len(self.api.controller_writes()) - len(audited)} writes,"
            f" {size / 1e6:.1f} MB; members: {self._requests['reads']} reads, {self._requests['writes']} writes",
            flush=True,
        )

    def start(self):
        self.hub.start(flags=("--fleet", *self.meter.flags))
        eventually(lambda: self.connected() == self.count, 300)

    def connected(self):
        time.sleep(2)  # Asking costs the hub something too.
        rows = (row for row in self.hub.metrics().splitlines() if row.startswith("provisioner_member_up{"))
        return sum(float(row.split()[-1]) for row in rows)

    def roll_out(self, version, concurrency="100%", ready=None):
        site = [{"targetPath": "site.name", "expression": "cluster.name"}]
        values = {"greeting": version, "settings": {f"key{n}": f"value-{n}" for n in range(40)}}
        base = self.set.entry(values=values, name="base", from_cluster=site)
        web = self.set.entry(values=values, name="web", from_cluster=site, dependsOn=[{"name": "base"}])
        self.set.apply(base, web, stages=[stage("canary"), stage("main", maxConcurrency=concurrency)])
        return self.follower.counts(self.set.body()["metadata"]["generation"], ready=ready or self.count)

    def delay(self, action, numbers, **summary):
        began = time.monotonic()
        self.order(action, numbers)
        return self.follower.counts(**summary) - began

    def beginning(self):
        self.register()
        with self.phase("Start"):
            self.start()
        with self.phase("First rollout"):
            self.roll_out("one")

    def upgrades(self):
        with self.phase("Upgrade, all at once"):
            self.roll_out("two")
        with self.phase("Upgrade, five at a time"):
            self.roll_out("three", 5)

    def idling(self):
        with self.phase(f"Idle for {IDLE} s"):
            time.sleep(IDLE)

    def faults(self):
        delays = []
        with self.phase(f"{SAMPLES} single faults"):
            for number in range(1, SAMPLES + 1):
                delays.append(self.delay("fail", [number], failed=1))
                self.delay("recover", [number], ready=self.count)
        print(f"  One shows after: {spread(delays)}")
        with self.phase("A fault on all"):
            seconds = self.delay("fail", self.all, failed=self.count)
            causes = [cause["count"] for cause in self.follower.body["status"]["causes"]]
            self.delay("recover", self.all, ready=self.count)
        print(f"  All show after {seconds:.2f} s, in causes of {causes} clusters")

    def outages(self):
        with self.phase("All go away and return"):
            away = self.delay("vanish", self.all, unreachable=self.count)
            causes = len(self.follower.body["status"]["causes"])
            back = self.delay("serve", self.all, ready=self.count)
        print(f"  Named after {away:.1f} s, in {causes} causes, and ready again after {back:.1f} s")
        with self.phase("Upgrade, a tenth hanging"):
            self.order("hang", hanging := self.all[5::10])
            began = time.monotonic()
            others = self.roll_out("four", ready=self.count - len(hanging)) - began
            named = self.follower.counts(unreachable=len(hanging)) - began
            self.delay("serve", hanging, ready=self.count)
        print(f"  The others are ready after {others:.1f} s, and the hanging ones named after {named:.1f} s")

    def ending(self):
        self.hub.stop()
        self.hub.process = None
        with self.phase("Restart"):
            self.start()
            self.delay("fail", [1], failed=1, ready=self.count - 1)  # This shows that it has judged them all.
            self.delay("recover", [1], ready=self.count)
        with self.phase("Deletion"):
            self.set.delete()
            eventually(lambda: time.sleep(0.5) or not self.set.body(), 900)
        print(f"The largest status had {self.follower.largest_status / 1000:.0f} kB")


def simulated_members(count):
    with (
        cluster(controller=False) as (api, folder),
        Web() as web,
        Meter(api.sandbox, folder) as meter,
        Simulator(count) as simulator,
    ):
        print(f"\n{count} simulated members. Memory is the hub's and its CEL child's.", flush=True)
        bench = Bench(api, web, meter, Controller(api.sandbox, folder), simulator)
        try:
            for phase in ("beginning", *PHASES):
                getattr(bench, phase)()
        finally:
            bench.hub.kill()


def main():
    for members in MEMBERS:
        real_members() if members == "real" else simulated_members(int(members))
