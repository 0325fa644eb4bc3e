"""From Kubernetes first recording a fault to Ready naming it, and what `helm install --wait` says of the same chart."""

import json
import statistics
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import requests

from provisioner import assets
from tests.benchmark.bundle_faults import BUNDLE_FAULTS
from tests.benchmark.measure import cluster
from tests.support import charts
from tests.support.bundles import Bundle, named
from tests.support.faults import DRIVER_VALUES, FAULTS
from tests.support.waiting import eventually
from tests.support.web import Web

HELM_TIMEOUT = "30s"


def first_sightings(api, watches, matches):
    """A list that gets the time at which each watch first shows a match."""
    times = []

    def follow(kind, namespace, query):
        with suppress(requests.RequestException):  # The cluster ends before the watches that saw nothing.
            if any(map(matches, api.watch(kind, namespace, **query))):
                times.append(time.monotonic())

    for each in watches:
        threading.Thread(target=follow, args=each, daemon=True).start()
    return times


def when_ready_says(bundle, words):
    def says_so(line):
        conditions = json.loads(line)["object"].get("status", {}).get("conditions", [])
        return any(row["type"] == "Ready" and words in row["message"] for row in conditions)

    watch = "BundleDeployment", "", {"fieldSelector": f"metadata.name={bundle.name}"}
    return first_sightings(bundle.api, [watch], says_so)


def ours(api, web, fault):
    bundle = Bundle(api, web, named()).make_namespace()
    watches = [(kind, bundle.namespace, {}) for kind in ("Pod", "Event", "ReplicaSet")]
    recorded = first_sightings(api, watches, lambda line: fault.recorded_as in line)
    said = when_ready_says(bundle, fault.saying[0])
    fault.start(bundle)
    eventually(lambda: recorded and said)
    if fault.alone:
        fault.remedy(bundle)
    bundle.delete().gone()
    return said[0] - min(recorded)


def beyond_pods(api, web, prepare):
    """From the change that brings the fault. If that is a new spec, the time includes Helm's upgrade."""
    bundle = Bundle(api, web, named()).make_namespace()
    push = prepare(bundle)
    assert push.saying not in bundle.condition("Ready")["message"]
    watches = [(kind, bundle.namespace, {}) for kind in ("Pod", "Event") if push.recorded_as]
    recorded = first_sightings(api, watches, lambda line: push.recorded_as in line)
    said = when_ready_says(bundle, push.saying)
    pushed = time.monotonic()
    push.do()
    eventually(lambda: said and (recorded or not watches))
    push.undo()
    bundle.delete().gone()
    return said[0] - min(recorded, default=pushed)


def summarize(delays):
    print(f"Median {statistics.median(delays.values()):.2f} s, longest {max(delays.values()):.2f} s")


def helms(api, folder, fault):
    bundle = Bundle(api, None, named()).make_namespace()
    fault.prepare(bundle)
    values = folder / f"{bundle.name}.json"
    values.write_text(json.dumps({} if fault.templates else DRIVER_VALUES))
    chart = (
        charts.write(charts.chart(*fault.templates), folder / bundle.name)
        if fault.templates
        else assets.BUNDLES / "dra-driver-cpu"
    )
    flags = ["-n", bundle.namespace, "-f", values, "--wait", "--wait-for-jobs", "--timeout", HELM_TIMEOUT]
    start = time.monotonic()
    result = subprocess.run(api.helm_command("install", bundle.name, chart, *flags), capture_output=True, text=True)
    said = " ".join(result.stderr.replace(bundle.name, "x").split()).removeprefix("Error: INSTALLATION FAILED: ")
    return f"{time.monotonic() - start:.0f} s: {said if result.returncode else 'success'}"


def main():
    with cluster(node=True) as (api, folder), Web() as web:
        delays = {name: ours(api, web, fault) for name, fault in FAULTS.items()}
        wider = {name: beyond_pods(api, web, prepare) for name, prepare in BUNDLE_FAULTS.items()}
        with ThreadPoolExecutor(len(FAULTS)) as pool:
            runs = {name: pool.submit(helms, api, folder, fault) for name, fault in FAULTS.items() if name != "taint"}
        answers = {name: each.result() for name, each in runs.items()} | {"taint": helms(api, folder, FAULTS["taint"])}
    for name, delay in delays.items():
        print(f"{name:16} {delay:5.2f} s   Helm, after {answers[name]}")
    summarize(delays)
    for name, delay in wider.items():
        print(f"{name:16} {delay:5.2f} s")
    summarize(wider)
