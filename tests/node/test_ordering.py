"""The example in config/samples/ordering, with a real budget and real evictions."""

import json

import pytest
import yaml

from provisioner import assets
from tests.support.bundles import Bundle
from tests.support.faults import pod_spec
from tests.support.pods import Pod
from tests.support.waiting import eventually

FOLDER = assets.SAMPLES / "ordering"


def stages(api):
    return [Bundle(api, None, name, "example") for name in ("addons", "networks", "virtualisation")]


@pytest.mark.slow
def test_with_ordering_the_drain_ends_before_the_budget_exists_and_removal_goes_in_reverse(api):
    addons, networks, virtualisation = stages(api)
    addons.make_namespace()
    api.apply({"kind": "Pod", "metadata": {"name": "bystander", "namespace": "example"}, "spec": pod_spec()})
    Pod(api, "bystander", "example").running()
    api.kubectl("apply", "-f", FOLDER)
    eventually(lambda: addons.get("PodDisruptionBudget", "virtual-machine"), timeout=120)
    assert api.get("NodeNetwork", "fast", "example", "example.com/v1")["status"]["state"] == "Configured"
    assert addons.get("Pod", "bystander") is None, "it was evicted"
    virtualisation.wait("Ready")

    api.kubectl("delete", "-f", FOLDER, "--wait=false")
    addons.wait("Ready", "False", "DependentsRemain", "networks")

    def network_is_going():
        network = api.get("NodeNetwork", "fast", "example", "example.com/v1")
        return not network or "deletionTimestamp" in network["metadata"]

    eventually(network_is_going)
    assert api.list("Pod", "example", labelSelector="app=virtual-machine") == []
    addons.gone(120)
    assert api.list("NodeNetwork", "example", "example.com/v1") == [], "the operator was there to finalize it"
    assert networks.body() is None


@pytest.mark.slow
def test_without_ordering_the_budget_blocks_the_drain(api):
    addons, networks, virtualisation = stages(api)
    try:
        for each in (virtualisation, addons, networks):
            body = yaml.safe_load((FOLDER / f"{each.name}.yaml").read_text())
            body["spec"].pop("dependsOn", None)
            api.kubectl("apply", "-f", "-", stdin=json.dumps(body))
            each.wait("Installed" if each is networks else "Ready")
        networks.wait("Ready", "False", "GateNotMet", ["Blocked: virtual-machine-", "disruption budget"])
        assert api.get("Node", "sandbox")["spec"]["unschedulable"]
    finally:
        for each in (virtualisation, networks):
            each.delete().gone()
        eventually(lambda: not api.list("NodeNetwork", "example", "example.com/v1"))
        addons.delete().gone()
