"""How long a node cannot prepare new claims while its driver is handed over."""

import json
import time

from tests.benchmark.measure import cluster, percentile
from tests.support import old_driver
from tests.support.driver import Driver
from tests.support.pods import DRIVER_SOURCE
from tests.support.waiting import eventually

ROUNDS = 3


def pause(api, folder):
    old_driver.install(api, folder / "install.yaml")
    driver, stopped = Driver(api), None
    replaces = [{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": old_driver.NAME, "by": driver.name}]
    driver.apply(source=DRIVER_SOURCE, values="groupBy: machine", adopt={"enabled": True, "replaces": replaces})
    for pod in (json.loads(each)["object"] for each in api.watch("Pod", "kube-system")):
        labels, containers = pod["metadata"]["labels"], pod["status"].get("containerStatuses", [])
        if labels.get("app") == old_driver.NAME and "deletionTimestamp" in pod["metadata"]:
            stopped = stopped or time.monotonic()
        if labels.get("app.kubernetes.io/component") == "plugin" and any(each["ready"] for each in containers):
            break
    seconds = time.monotonic() - stopped
    driver.wait("Ready")
    driver.delete().gone()
    eventually(lambda: not api.list("Pod", "kube-system"))
    return seconds


def main():
    with cluster(node=True) as (api, folder):
        pauses = [pause(api, folder) for _ in range(ROUNDS)]
    print(f"Old pod deleted to new pod ready: median {percentile(pauses, 0.5):.1f} s, longest {max(pauses):.1f} s")
