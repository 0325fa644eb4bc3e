"""Contenders take turns, because a machine's speed drifts within minutes.

Each contender has a control plane of its own, and all stay up. One works at a time, on one batch, and the order rotates
from batch to batch. A turn's wall time runs from its first apply until the whole batch is Ready, or stock Helm has
returned. The next turn starts only when this contender and its control plane have gone quiet, so nobody pays for
another's aftermath. CPU seconds run until that quiet: the contender's with its children, and its control plane's apart.

Those who wait are idle and not frozen, since a thaw would cost them their Leases and watches. Every contender has the
same number of idle neighbours, and the report says how much CPU they took.
"""

import time
from contextlib import ExitStack
from dataclasses import astuple, dataclass
from functools import partial

from tests.benchmark.contenders import WAYS
from tests.benchmark.measure import cluster, cpu_seconds, timed
from tests.support.waiting import eventually
from tests.support.web import Web

QUIET_SECONDS, QUIET_SHARE = 0.3, 0.15  # An idle control plane takes about 5% of a core.
LONGEST_AFTERMATH = 300


@dataclass(frozen=True)
class Cost:
    """In seconds."""

    wall: float = 0
    cpu: float = 0
    plane_cpu: float = 0
    neighbours_cpu: float = 0

    def __add__(self, other):
        return Cost(*map(sum, zip(astuple(self), astuple(other), strict=True)))


class Lane(ExitStack):
    """One contender on a new control plane, which has these namespaces. `write_chart(api, folder)` makes the chart."""

    def __init__(self, way, write_chart, namespaces):
        super().__init__()
        self.way = way
        self._write_chart = write_chart
        self._namespaces = namespaces

    def start(self):
        api, folder = self.enter_context(cluster(controller=False))
        web, repository = self.enter_context(Web()), folder / "repository"
        self._write_chart(api, folder / "app")
        api.helm("package", folder / "app", "-d", repository)
        api.helm("repo", "index", repository)
        for file in repository.iterdir():
            web.serve(f"/{file.name}", file.read_bytes())
        for name in self._namespaces:
            api.apply({"kind": "Namespace", "metadata": {"name": name}})
        last = self._namespaces[-1]
        eventually(
            lambda: api.get("ServiceAccount", "default", last) and api.get("ConfigMap", "kube-root-ca.crt", last)
        )
        self.api = api
        self._plane = [int(file.read_text()) for file in api.sandbox.services.folder.glob("*.pid")]
        self.running = self.enter_context(WAYS[self.way](api, next(repository.glob("*.tgz")), web))
        self._wait_for_quiet()
        return self

    def take_turn(self, names, round, neighbours):
        cpu, plane_cpu = self.running.cpu_seconds(), self._plane_cpu()
        neighbours_cpu = sum(lane._all_cpu() for lane in neighbours)
        wall = timed(partial(self.running.deploy, names, round))
        neighbours_cpu = sum(lane._all_cpu() for lane in neighbours) - neighbours_cpu
        self._wait_for_quiet()
        return Cost(wall, self.running.cpu_seconds() - cpu, self._plane_cpu() - plane_cpu, neighbours_cpu)

    def _plane_cpu(self):
        return sum(map(cpu_seconds, self._plane))

    def _all_cpu(self):
        return self.running.cpu_seconds() + self._plane_cpu()

    def _wait_for_quiet(self):
        def is_quiet():
            before = self._all_cpu()
            time.sleep(QUIET_SECONDS)
            return self._all_cpu() - before < QUIET_SECONDS * QUIET_SHARE

        eventually(is_quiet, LONGEST_AFTERMATH)


def start_lanes(stack, ways, write_chart, namespaces):
    lanes = []
    for way in ways:
        lanes.append(stack.enter_context(Lane(way, write_chart, namespaces)).start())
        print(f"{way} is ready", flush=True)
    return lanes


def take_turns(lanes, names, round, *, first, title):
    """Give each lane one turn, starting with the lane at `first`, and return each way's cost."""
    first %= len(lanes)
    costs = {
        lane.way: lane.take_turn(names, round, [other for other in lanes if other is not lane])
        for lane in lanes[first:] + lanes[:first]
    }
    print(f"  {title}: {', '.join(f'{way} {cost.wall:.1f} s' for way, cost in costs.items())}", flush=True)
    return costs


def report(title, costs):
    print(f"{title:24} {'wall s':>8} {'CPU s':>8} {'plane CPU s':>12} {'neighbours':>11}   ours ÷ it: wall, CPU, plane")
    for way, cost in costs.items():
        row = f"  {way:22} {cost.wall:8.2f} {cost.cpu:8.2f} {cost.plane_cpu:12.2f}"
        row += f" {cost.neighbours_cpu / cost.wall:11.0%}"
        if way != "ours" and (ours := costs.get("ours")):
            row += f"   {ours.wall / cost.wall:.2f}, {ours.cpu / cost.cpu:.2f}, {ours.plane_cpu / cost.plane_cpu:.2f}"
        print(row, flush=True)
