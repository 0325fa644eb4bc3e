"""Our own delay for each link in a chain of bundles: all of the chain's time in which no Helm process ran."""

import time
from datetime import datetime
from itertools import pairwise

from tests.benchmark.measure import cluster, percentile
from tests.support.bundles import Bundle
from tests.support.charts import CONFIG, chart
from tests.support.controller import Controller
from tests.support.web import Web

LENGTH = 20


def main():
    with cluster(controller=False) as (api, folder), Web() as web:
        controller = Controller(api.sandbox, folder).ensure()
        try:
            chain = [Bundle(api, web, f"link-{number}").make_namespace() for number in range(LENGTH + 1)]
            for below, each in pairwise(chain):
                each.apply(chart(CONFIG), dependsOn=[{"name": below.name}])
            chain[-1].wait("Ready", "False", saying="link-0")
            start = time.monotonic()
            chain[0].apply(chart(CONFIG))
            api.kubectl("wait", f"bd/{chain[-1].name}", "--for=condition=Ready", "--timeout=5m")
            total = time.monotonic() - start
        finally:
            controller.stop()
        at = {
            (each.get("bundledeployment"), each["event"]): datetime.fromisoformat(each["timestamp"])
            for each in controller.log()
        }
    gaps = [
        (at[b.name, "Install started"] - at[a.name, "Install succeeded"]).total_seconds() * 1000
        for a, b in pairwise(chain)
    ]
    print(f"From one Helm's end to the next's start: median {percentile(gaps, 0.5):.0f} ms, longest {max(gaps):.0f} ms")
    print(f"The whole chain of {LENGTH} links: {total:.1f} s")
