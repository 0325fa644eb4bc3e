"""Bundles that hold custom resources."""

import json

from tests.support import kinds
from tests.support.charts import CONFIG, chart
from tests.support.faults import deployment


def test_a_custom_resource_is_judged_by_its_conditions_and_followed_to_its_workloads(api, bundle, controller):
    version = f"{kinds.define(api, bundle)}/v1"
    bundle.apply(chart(kinds.toy(version))).wait("Ready")

    def report(generation, kind, status):
        condition = {"type": kind, "status": status, "reason": "NoLicence", "message": "it has run out"}
        patch = {"status": {"observedGeneration": generation, "conditions": [condition]}}
        return api.patch("Toy", "one", bundle.namespace, patch, "status", version)

    report(0, "Ready", "True")
    bundle.wait("Ready", "False", "Progressing", "has not seen the latest spec")
    report(1, "Stalled", "True")
    bundle.wait(
        "Ready", "False", "Unhealthy", f"Toy {bundle.namespace}/one: Stalled is True: NoLicence: it has run out"
    )
    toy = report(1, "Ready", "False")
    bundle.wait("Ready", "False", "Progressing", "Ready is False: NoLicence")
    owned = json.loads(deployment())
    owner = {"apiVersion": version, "kind": "Toy", "name": "one", "uid": toy["metadata"]["uid"]}
    api.apply({**owned, "metadata": {"name": "web", "namespace": bundle.namespace, "ownerReferences": [owner]}})
    bundle.wait("Ready", "False", saying=["/one: Deployment web: pod web-", "no nodes available"])
    report(1, "Ready", "True")
    bundle.wait("Ready")


def test_an_upgrade_goes_on_when_the_cluster_has_dropped_an_api_version(api, bundle, controller):
    group = kinds.define(api, bundle, kinds.version(storage=False), kinds.version("v2"))
    bundle.apply(chart(kinds.toy(f"{group}/v1"))).installed()
    uid = api.get("Toy", "one", bundle.namespace, f"{group}/v2")["metadata"]["uid"]
    kinds.define(api, bundle, kinds.version(storage=False, served=False), kinds.version("v2"))
    bundle.apply(chart(kinds.toy(f"{group}/v2"))).installed()
    assert api.get("Toy", "one", bundle.namespace, f"{group}/v2")["metadata"]["uid"] == uid


def test_deletion_works_when_a_kind_is_no_longer_served(api, bundle, controller):
    group = kinds.define(api, bundle)
    bundle.apply(chart(CONFIG, kinds.toy(f"{group}/v1"))).installed()
    api.kubectl("delete", "crd", f"toys.{group}")
    bundle.delete().gone()
    assert bundle.get("ConfigMap", "settings") is None
