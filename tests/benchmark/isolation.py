"""How long 20 good bundles take beside each kind of bad one, and alone. `BAD=aliases,stuck_hooks` picks kinds."""

import http.client
import json
import os
import threading
import time
from contextlib import closing, contextmanager
from statistics import median

from tests.benchmark.bad_bundles import KINDS
from tests.benchmark.measure import cluster, timed
from tests.support.bundles import Bundle, named
from tests.support.charts import CONFIG, DEPLOYMENT, SERVICE, chart, tgz
from tests.support.controller import Controller
from tests.support.web import Web

GOOD, ROUNDS = 20, 3
SETTLING_SECONDS = 2


def main():
    chosen = os.environ.get("BAD")
    print(f"{'Beside':26} {'alone':>7} {'beside':>7} {'ratio':>6} {'/healthz at most':>17}")
    for kind in KINDS:
        if not chosen or kind.__name__ in chosen.split(","):
            alone, beside, slowest_probe = measure(kind)
            print(
                f"{kind.__name__:26} {alone:6.2f}s {beside:6.2f}s {beside / alone:6.2f} {slowest_probe:16.3f}s",
                flush=True,
            )


def measure(kind):
    """Each kind has a new cluster and controller."""
    with cluster(controller=False) as (api, folder), Web() as web:

        def new_bundle(namespace=None):
            bundle = Bundle(api, web, named(), namespace)
            return bundle if namespace else bundle.make_namespace()

        def one_round(provoke=lambda: None):
            bundles = [new_bundle().define(archive) for _ in range(GOOD)]
            time.sleep(SETTLING_SECONDS)
            provoke()
            return timed(lambda: install(api, bundles))

        archive = tgz(chart(CONFIG, DEPLOYMENT, SERVICE.replace("spec: {", "spec: {clusterIP: None, ")))
        controller = Controller(api.sandbox, folder).ensure()
        try:
            one_round()  # It fills the caches.
            alone = median(one_round() for _ in range(ROUNDS))
            with probing(controller.port) as probes, kind(new_bundle) as provoke:
                beside = median(one_round(provoke) for _ in range(ROUNDS))
        finally:
            controller.kill()
    return alone, beside, max(probes)


def install(api, bundles):
    batch, waiting = named(), {bundle.name for bundle in bundles}
    for bundle in bundles:
        bundle.metadata["labels"] = {"batch": batch}
        bundle.apply()
    for line in api.watch("BundleDeployment", labelSelector=f"batch={batch}", timeoutSeconds=300):
        body = json.loads(line)["object"]
        conditions = {
            condition["type"]: condition["status"] for condition in body.get("status", {}).get("conditions", [])
        }
        if conditions.get("Ready") == "True":
            waiting.discard(body["metadata"]["name"])
        if not waiting:
            return
    raise TimeoutError(f"{len(waiting)} good bundles did not get ready")


@contextmanager
def probing(port):
    """Yields the seconds that each answer of /healthz took, or infinity where it was no 200."""
    seconds, is_over = [], threading.Event()

    def probe():
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
            connection.request("GET", "/healthz")
            return connection.getresponse().status == 200

    def keep_probing():
        while not is_over.wait(0.1):
            began = time.monotonic()
            try:
                is_healthy = probe()
            except OSError:
                is_healthy = False
            seconds.append(time.monotonic() - began if is_healthy else float("inf"))

    thread = threading.Thread(target=keep_probing)
    thread.start()
    try:
        yield seconds
    finally:
        is_over.set()
        thread.join()
