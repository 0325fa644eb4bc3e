"""A DaemonSet's handover on three Node objects, with the real DaemonSet controller and scheduler."""

import json
import threading
from collections import Counter
from contextlib import suppress

import pytest

from tests.support.charts import chart
from tests.support.faults import deployment
from tests.support.objects import down, inventory, restore
from tests.support.waiting import eventually


class Nodes:
    """Does the kubelets' part: it readies pods, unless they are marked as broken, and ends deleted ones."""

    def __init__(self, api, bundle):
        self.api, self.bundle = api, bundle
        self.names = [f"{bundle.name}-{each}" for each in "abc"]
        self.history = []  # After each change: every pod's node, app and readiness.
        for name in self.names:
            api.apply({"kind": "Node", "metadata": {"name": name, "labels": {"pool": bundle.name}}})
            api.patch("Node", name, "", {"status": {"allocatable": {"pods": "9"}}}, "status")
        threading.Thread(target=self._serve, daemon=True).start()

    def daemon_set(self, name, broken=False):
        pod = {"nodeSelector": {"pool": self.bundle.name}, "tolerations": [{"operator": "Exists"}]}
        return deployment(name=name, kind="DaemonSet", pod=pod, image="broken" if broken else "fine")

    def apps(self):
        return sorted((node[-1], app) for node, app, _ in self.history[-1])

    def _end(self, path):
        with suppress(OSError):  # The cluster may have ended first.
            self.api.request("DELETE", path, {"gracePeriodSeconds": 0})

    def _serve(self):
        pods = {}
        for event in map(json.loads, self.api.watch("Pod", self.bundle.namespace)):
            pod, metadata = event["object"], event["object"]["metadata"]
            path, node = self.api.path("Pod", metadata["name"], metadata["namespace"]), pod["spec"].get("nodeName")
            ready = any(
                each["type"] == "Ready" and each["status"] == "True" for each in pod["status"].get("conditions", [])
            )
            pods[metadata["uid"]] = (node, metadata["labels"]["app"], ready and "deletionTimestamp" not in metadata)
            if event["type"] == "DELETED" or not node:
                del pods[metadata["uid"]]
            elif "deletionTimestamp" in metadata:
                threading.Timer(0.5, self._end, [path]).start()
            elif not ready and pod["spec"]["containers"][0]["image"] != "broken":
                status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
                self.api.request("PATCH", f"{path}/status", {"status": status}, "application/merge-patch+json")
            self.history.append(list(pods.values()))
            if metadata["labels"]["app"] == "end":
                return

    def check_one_at_a_time(self, since):
        for pods in self.history[since:]:
            assert max(Counter(node for node, _, _ in pods).values()) == 1, "two copies on a node"
            assert sum(ready for _, _, ready in pods) >= 2, "two nodes down at once"


@pytest.fixture
def nodes(api, bundle, controller):
    nodes = Nodes(api, bundle)
    api.kubectl("apply", "-n", bundle.namespace, "-f", "-", stdin=nodes.daemon_set("old"))
    eventually(lambda: bundle.get("DaemonSet", "old")["status"].get("numberReady") == 3)
    bundle.define(
        adopt={
            "enabled": True,
            "replaces": [{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "old", "by": "new"}],
        }
    )
    yield nodes
    api.kubectl("run", "end", "-n", bundle.namespace, "--image=end", "--labels=app=end")
    for name in nodes.names:
        api.delete("Node", name)


def test_one_node_moves_at_a_time_and_each_pod_starts_once(api, bundle, nodes, either_helm):
    since = len(nodes.history)
    bundle.apply(chart(nodes.daemon_set("new"))).wait("Ready", timeout=90)
    assert nodes.apps() == [(each, "new") for each in "abc"] and bundle.get("DaemonSet", "old") is None
    assert "handover" not in json.dumps(bundle.get("DaemonSet", "new")["spec"]) + bundle.helm(
        "get", "manifest", bundle.name
    )
    assert all(len(api.get("Node", each)["metadata"]["labels"]) == 1 for each in nodes.names)

    pods = {each["metadata"]["uid"] for each in api.list("Pod", bundle.namespace)}
    bundle.apply(values="unused: 1").installed(revision=2), bundle.wait("Ready")
    assert {each["metadata"]["uid"] for each in api.list("Pod", bundle.namespace)} == pods
    started = api.list("Event", bundle.namespace, fieldSelector="involvedObject.name=new,reason=SuccessfulCreate")
    assert sum(each["count"] for each in started) == 3
    nodes.check_one_at_a_time(since)


@pytest.mark.slow
def test_a_pod_that_never_gets_ready_stops_it_at_one_node_and_a_fix_goes_on(bundle, nodes):
    since = len(nodes.history)
    bundle.apply(chart(nodes.daemon_set("new", broken=True)), timeout="3s").wait("Ready", "False", "Unhealthy")
    assert nodes.apps() == [("a", "new"), ("b", "old"), ("c", "old")]
    bundle.apply(chart(nodes.daemon_set("new"))).wait("Ready", timeout=90)
    nodes.check_one_at_a_time(since)


def test_deleting_the_bundle_half_way_gives_the_nodes_back(bundle, nodes):
    since, before = len(nodes.history), bundle.get("DaemonSet", "old")
    bundle.apply(chart(nodes.daemon_set("new", broken=True)))
    eventually(lambda: ("a", "new") in nodes.apps())
    bundle.delete().gone()
    eventually(lambda: nodes.apps() == [(each, "old") for each in "abc"])
    after = bundle.get("DaemonSet", "old")
    assert (after["metadata"]["uid"], after["spec"]) == (before["metadata"]["uid"], before["spec"])
    assert bundle.get("DaemonSet", "new") is None
    nodes.check_one_at_a_time(since)


@pytest.mark.parametrize("with_inventory", [True, False], ids=["with-inventory", "without-inventory"])
@pytest.mark.slow
def test_a_restored_bundle_goes_on_from_the_same_node(bundle, nodes, controller, with_inventory):
    since = len(nodes.history)
    bundle.apply(chart(nodes.daemon_set("new", broken=True)))
    eventually(lambda: ("a", "new") in nodes.apps())
    with down(controller):
        if not with_inventory:
            inventory(bundle).delete()
        restore(bundle)
    bundle.installed()
    bundle.apply(chart(nodes.daemon_set("new"))).wait("Ready", timeout=90)
    assert nodes.apps() == [(node, "new") for node in "abc"] and bundle.get("DaemonSet", "old") is None
    nodes.check_one_at_a_time(since)
