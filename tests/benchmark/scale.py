"""Many installs and upgrades of the chart of `helm create`, against stock Helm, Flux and our last release.

The contenders take turns in batches (turns.py has the method), and each one's turns are summed. At the largest size the
others then stop, and ours goes on alone: it upgrades all bundles at once, again and again, then idles, repairs drift
and restarts.

SIZES       The numbers of bundles.
BATCH       The bundles in a turn. By default half of them, and at most 100.
CONTENDERS  With "ours" alone, only our own figures are taken. "flux" keeps Flux's default wait, and runs only if named.
UPGRADES    How often ours upgrades all at the largest size, counting the upgrade that is compared.
FLUX        A folder with Flux's two programs and their CRDs.
"""

import json
import os
import time
from contextlib import ExitStack
from functools import partial

from tests.benchmark import contenders
from tests.benchmark.measure import cpu_seconds, memory_mb, percentile, timed
from tests.benchmark.turns import Cost, report, start_lanes, take_turns
from tests.support.waiting import eventually

SIZES = [int(size) for size in os.environ.get("SIZES", "100 1000").split()]
BATCH, UPGRADES = int(os.environ.get("BATCH", "0")), int(os.environ.get("UPGRADES", "8"))
IDLE_SECONDS = 30
ACTIONS = ("Install", "Upgrade")


def write_chart(api, folder):
    api.helm("create", folder)


def compare(lanes, names, round):
    """Return each way's cost for all the names."""
    size, action = len(names), ACTIONS[round]
    batch = BATCH or min(100, max(1, size // 2))
    starts, totals = range(0, size, batch), {lane.way: Cost() for lane in lanes}
    for number, start in enumerate(starts):
        title = f"{action} {min(start + batch, size)} of {size}"
        costs = take_turns(lanes, names[start : start + batch], round, first=round * len(starts) + number, title=title)
        totals = {way: total + costs[way] for way, total in totals.items()}
    report(f"{action} {size}", totals)
    return totals


def run(ways, size):
    """Return the costs of the install and of the upgrade. Each release has a namespace of its own."""
    names = [f"app-{number}" for number in range(size)]
    with ExitStack() as stack:
        lanes = start_lanes(stack, ways, write_chart, ["late", *names])
        costs = [compare(lanes, names, round) for round in range(len(ACTIONS))]
        for lane in lanes:
            if lane.running.pid:
                print(f"Peak memory of {lane.way}: {memory_mb(lane.running.pid):.0f} MB", flush=True)
            if lane.way != "ours":
                lane.close()
        if size == max(SIZES) and "ours" in ways:
            ours = lanes[ways.index("ours")]
            keep_upgrading(ours, names)
            steady_state(ours.api, ours.running.controller, ours.running.deploy, names)
    return costs


def keep_upgrading(lane, names):
    def show_memory(round, detail=""):
        resident, peak = memory_mb(lane.running.pid, "VmRSS"), memory_mb(lane.running.pid)
        print(f"  After upgrade {round} of all: {resident:.1f} MB, peak {peak:.1f} MB{detail}", flush=True)

    print(f"Ours alone, with {len(names)} bundles")
    show_memory(1)
    for round in range(2, UPGRADES + 1):
        cost = lane.take_turn(names, round, neighbours=[])
        show_memory(round, f"; it took {cost.wall:.1f} s, and {cost.cpu:.1f} s of CPU")


def steady_state(api, controller, deploy, names):
    def settle():
        eventually(lambda: "provisioner_queue_depth 0.0" in controller.metrics(), timeout=300)

    settle()
    writes, cpu = len(api.controller_writes()), cpu_seconds(controller.process.pid)
    time.sleep(IDLE_SECONDS)
    share = (cpu_seconds(controller.process.pid) - cpu) / IDLE_SECONDS
    print(f"  Idle: {share:.2%} of a core, {len(api.controller_writes()) - writes} writes but the Lease's", flush=True)

    delays = []
    for name in names[:20]:
        changes = api.watch("Deployment", name)
        next(changes)
        start = time.monotonic()
        api.delete("Deployment", name, name)
        next(each for each in changes if json.loads(each)["type"] == "ADDED")
        delays.append(time.monotonic() - start)
    print(f"  A deleted Deployment is back after: median {percentile(delays, 0.5):.2f} s, longest {max(delays):.2f} s")

    time.sleep(2)
    controller.stop()
    writes, lines, start = len(api.controller_writes()), len(controller.log()), time.monotonic()
    controller.start(**{**controller.settings, "wait": False})
    served = timed(partial(deploy, ["late"], 0))
    settle()
    # The address of a creation has no name, and only the new bundle gets Events, an anchor and an inventory.
    ignored = ("late", "/events", "create /api/v1/namespaces/rukpak-system/configmaps")
    others = [write for write in api.controller_writes()[writes:] if not any(part in write for part in ignored)]
    actions = [each for each in controller.log()[lines:] if each.get("bundledeployment", "late") != "late"]
    print(f"  Restart: a new bundle is Ready after {served:.1f} s, all checked after {time.monotonic() - start:.0f} s;")
    print(f"    for the unchanged ones, {len(actions)} actions or Events and {len(others)} writes", flush=True)


def main():
    ways = contenders.chosen("ours", "helm", "flux-no-wait", "released")
    results = {size: run(ways, size) for size in SIZES}
    small, large = min(SIZES), max(SIZES)
    for way in ways if small < large else []:
        install, upgrade = (
            many[way].wall / large / (few[way].wall / small)
            for many, few in zip(results[large], results[small], strict=True)
        )
        print(f"Time for each bundle at {large} against {small}, {way}: install {install:.2f}, upgrade {upgrade:.2f}")
