"""What one change costs the controller at the usual size, and at ten times that.

Each figure is the mean of REPEATS changes, after one that warms up. The CPU includes Helm's. The requests and the bytes
of their answers are counted by a relay, without the Lease's and without the events that watches bring.
DIMENSIONS narrows the run to some of "objects events releases".
"""

import os
import threading
import time
import urllib.request
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from functools import partial

from tests.benchmark.contenders import apply_until_ready
from tests.benchmark.measure import cluster, cpu_seconds
from tests.support import charts, crowds
from tests.support.bundles import Bundle, named
from tests.support.controller import Controller
from tests.support.meter import Meter
from tests.support.web import Web

REPEATS = int(os.environ.get("REPEATS", "30"))
DIMENSIONS = os.environ.get("DIMENSIONS", "objects events releases").split()
QUIET = 0.4


@dataclass(frozen=True)
class Cost:
    cpu: float
    requests: float
    size: float

    def __str__(self):
        return f"{self.cpu * 1000:.0f} ms of CPU, {self.requests:.1f} requests, {self.size / 1000:.0f} kB"


@dataclass(frozen=True)
class Bench:
    api: object
    web: Web
    meter: Meter
    controller: Controller

    def bundle(self, namespace=None):
        return Bundle(self.api, self.web, named(), namespace).make_namespace()

    def running(self, chart):
        bundle = self.bundle().apply(chart)
        bundle.wait("Installed", timeout=300)
        crowds.set_ready(bundle, True)
        bundle.wait("Ready", timeout=300)
        return bundle

    def flap(self, bundle):
        return self.cost(lambda _: crowds.flap(bundle, partial(self.meter.wait_for_quiet, QUIET)))

    def cost(self, change):
        change(0)
        self.meter.take(quiet=2)
        before = cpu_seconds(self.controller.process.pid)
        for number in range(1, REPEATS + 1):
            change(number)
            self.meter.wait_for_quiet(QUIET)
        exchanges = self.meter.take(quiet=1)
        cpu = cpu_seconds(self.controller.process.pid) - before
        return Cost(cpu / REPEATS, len(exchanges) / REPEATS, sum(exchange.size for exchange in exchanges) / REPEATS)


def objects(bench, count):
    """One in thirty is a Deployment, and the rest are ConfigMaps."""
    with probing(bench.controller) as delays:
        bundle = bench.running(crowds.chart(count // 30, count - count // 30))
        crowds.lose_config_map(bundle)
    print(f"While {count} objects were installed and one repaired, /healthz took at most {max(delays):.2f} s")
    return {
        "A Deployment flaps": bench.flap(bundle),
        "An object is deleted": bench.cost(partial(crowds.lose_config_map, bundle)),
    }


def events(bench, count):
    bundle = bench.running(crowds.chart(1))
    crowds.post_others_events(bundle, count)
    return {"A Deployment flaps": bench.flap(bundle)}


def releases(bench, count):
    chart = charts.chart(charts.CONFIG.replace("settings", "{{ .Release.Name }}"))
    first = bench.bundle().define(chart)
    others = [Bundle(bench.api, bench.web, named(), first.namespace).define(chart) for _ in range(count - 1)]
    apply_until_ready(bench.api, [bundle.manifest() for bundle in (first, *others)])
    return {"A bundle is upgraded": bench.cost(lambda round: first.apply(values={"greeting": round + 1}).wait("Ready"))}


@contextmanager
def probing(controller):
    """Yields a list that fills with the seconds that each probe took."""
    delays, done, opener = [], threading.Event(), urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def probe():
        while not done.wait(0.05):
            start = time.monotonic()
            opener.open(f"http://127.0.0.1:{controller.port}/healthz").close()
            delays.append(time.monotonic() - start)

    (thread := threading.Thread(target=probe)).start()
    try:
        yield delays
    finally:
        done.set()
        thread.join()


def compare(bench, dimension, usual):
    few, many = dimension(bench, usual), dimension(bench, 10 * usual)
    for change in few:
        cpu, requests, size = (
            large / small for large, small in zip(astuple(many[change]), astuple(few[change]), strict=True)
        )
        print(f"{change} among {usual} {dimension.__name__}: {few[change]}")
        print(f"  among {10 * usual}: {many[change]}")
        print(f"  ratios: CPU {cpu:.2f}, requests {requests:.2f}, bytes {size:.2f}", flush=True)


def main():
    with cluster(controller=False) as (api, folder), Web() as web, Meter(api.sandbox, folder) as meter:
        controller = Controller(api.sandbox, folder)
        try:
            controller.start(flags=meter.flags)
            for dimension, usual in ((objects, 300), (events, 300), (releases, 10)):
                if dimension.__name__ in DIMENSIONS:
                    compare(Bench(api, web, meter, controller), dimension, usual)
        finally:
            controller.stop()
