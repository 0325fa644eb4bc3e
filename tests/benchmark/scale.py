"""Many installs and upgrades, against a loop of stock Helm and against Flux. SIZES and CONTENDERS narrow it down."""

import json
import os
import time
from functools import partial
from pathlib import Path

from tests.benchmark import contenders
from tests.benchmark.measure import cluster, memory_mb, percentile
from tests.support.waiting import eventually
from tests.support.web import Web

SIZES = [int(each) for each in os.environ.get("SIZES", "100 1000").split()]
IDLE_SECONDS, MORE_UPGRADES = 30, 2
WAYS = {"helm": contenders.stock_helm, "ours": contenders.ours}
if contenders.FLUX:
    WAYS |= {"flux": contenders.flux, "flux-no-wait": partial(contenders.flux, waits=False)}


def timed(work):
    start = time.monotonic()
    work()
    return time.monotonic() - start


def cpu_seconds(pid):
    """With the children that it has waited for."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def run(way, size):
    """Each has a new cluster, and a namespace for each release."""
    with cluster(controller=False) as (api, folder), Web() as web:
        api.helm("create", folder / "app")
        api.helm("package", folder / "app", "-d", folder / "repository")
        api.helm("repo", "index", folder / "repository")
        for each in (folder / "repository").iterdir():
            web.serve(f"/{each.name}", each.read_bytes())
        names = [f"app-{number}" for number in range(size)]
        for name in ["late", *names]:
            api.apply({"kind": "Namespace", "metadata": {"name": name}})
        eventually(
            lambda: (
                api.get("ServiceAccount", "default", names[-1]) and api.get("ConfigMap", "kube-root-ca.crt", names[-1])
            )
        )
        with WAYS[way](api, next(folder.glob("repository/*.tgz")), web) as (deploy, controller):
            seconds = [timed(partial(deploy, names, round)) for round in (0, 1)]
            peak = f", peak {memory_mb(getattr(controller, 'process', controller).pid):.0f} MB" if controller else ""
            print(f"{way:13} {size:5}: install {seconds[0]:6.1f} s, upgrade {seconds[1]:6.1f} s{peak}", flush=True)
            if way == "ours" and size == max(SIZES):
                steady_state(api, controller, deploy, names)
    return seconds


def steady_state(api, controller, deploy, names):
    resident = [memory_mb(controller.process.pid, "VmRSS")]
    for number in range(2, 2 + MORE_UPGRADES):
        deploy(names, number)
        resident.append(memory_mb(controller.process.pid, "VmRSS"))
    print(
        f"  MB after each upgrade: {[round(each) for each in resident]}; peak {memory_mb(controller.process.pid):.0f}"
    )

    def settle():
        eventually(lambda: "provisioner_queue_depth 0.0" in controller.metrics(), timeout=300)

    settle()
    writes, cpu = len(api.controller_writes()), cpu_seconds(controller.process.pid)
    time.sleep(IDLE_SECONDS)
    share = (cpu_seconds(controller.process.pid) - cpu) / IDLE_SECONDS
    print(f"  Idle: {share:.2%} of a core, {len(api.controller_writes()) - writes} writes but the Lease's")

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
    others = [each for each in api.controller_writes()[writes:] if "late" not in each and "/events" not in each]
    actions = [each for each in controller.log()[lines:] if each.get("bundledeployment", "late") != "late"]
    print(f"  Restart: a new bundle is Ready after {served:.1f} s, all checked after {time.monotonic() - start:.0f} s;")
    print(f"    for the unchanged ones, {len(actions)} actions or Events and {len(others)} writes", flush=True)


def main():
    ways = os.environ.get("CONTENDERS", " ".join(WAYS)).split()
    # With its default wait, Flux holds a worker for seconds each time, and a thousand would take 40 minutes.
    results = {(way, size): run(way, size) for size in SIZES for way in ways if way != "flux" or size <= 100}
    for size in SIZES if "ours" in ways else []:
        for way in (each for each in ways if each != "ours" and (each, size) in results):
            install, upgrade = (a / b for a, b in zip(results["ours", size], results[way, size], strict=True))
            print(f"Ours against {way} at {size}: install {install:.2f}, upgrade {upgrade:.2f}")
    if "ours" in ways and SIZES[1:]:
        small, large = min(SIZES), max(SIZES)
        install, upgrade = (
            a / large / (b / small) for a, b in zip(results["ours", large], results["ours", small], strict=True)
        )
        print(f"Our time for each bundle at {large} against {small}: install {install:.2f}, upgrade {upgrade:.2f}")
