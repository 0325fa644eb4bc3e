"""Any chart can say what needs it, and what to warn of."""

import json

from provisioner.api.chart_rules import NEEDED_WHILE, WARN_WHILE
from provisioner.api.names import REMOVE_IN_USE
from tests.support.charts import CONFIG, chart
from tests.support.plugin import Plugin
from tests.support.waiting import eventually

TICKETS = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "labelSelector": "ticket",
    "expression": "object.data.state == 'open'",
}


def declaring(annotation, *rules, text=None):
    metadata = {"name": "rules", "annotations": {annotation: text or json.dumps(rules)}}
    return chart(CONFIG, json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}))


def ticket(bundle, name, state):
    metadata = {"name": name, "namespace": bundle.namespace, "labels": {"ticket": "yes"}}
    bundle.api.apply({"kind": "ConfigMap", "metadata": metadata, "data": {"state": state}})


def test_a_deletion_waits_for_what_needs_the_chart_and_names_it(bundle, controller):
    absent_kind = {"apiVersion": "nothing.example/v1", "kind": "Toy"}
    bundle.apply(declaring(NEEDED_WHILE, TICKETS | {"message": "'ticket ' + object.metadata.name"}, absent_kind)).wait(
        "Ready"
    )
    for name, state in (("one", "open"), ("two", "open"), ("three", "closed")):
        ticket(bundle, name, state)

    assert bundle.delete().wait("Ready", "False", "StillInUse", "ticket one").endswith("ticket one, ticket two")
    assert "End what still uses it" in Plugin(bundle.api.sandbox)("status", bundle.name, code=3).stdout
    controller.restart()
    ticket(bundle, "one", "closed")
    bundle.wait("Ready", "False", "StillInUse", "): ticket two")
    assert bundle.revisions() == {1: "deployed"}

    bundle.api.delete("ConfigMap", "two", bundle.namespace)
    bundle.gone()
    assert not bundle.get("ConfigMap", "settings")


def test_a_rule_that_cannot_be_checked_holds_the_deletion_until_someone_insists(api, bundle, controller):
    bundle.restrict("configmaps").apply(declaring(NEEDED_WHILE, {"apiVersion": "v1", "kind": "Pod"})).wait("Ready")
    bundle.delete().wait("Ready", "False", "UninstallFailed", ["cannot list", f"{REMOVE_IN_USE}=true"])
    api.patch("BundleDeployment", bundle.name, "", {"metadata": {"annotations": {REMOVE_IN_USE: "true"}}})
    bundle.gone()


def test_a_warning_comes_and_goes_with_its_object(bundle, controller):
    bundle.apply(declaring(WARN_WHILE, TICKETS)).wait("Ready")
    ticket(bundle, "one", "open")
    bundle.wait("Ready", saying=f"1 warning: The chart: ConfigMap {bundle.namespace}/one")
    ticket(bundle, "one", "closed")
    eventually(lambda: bundle.condition("Warning") is None)


def test_a_mistaken_rule_is_a_warning_and_holds_nothing(bundle, controller):
    bundle.apply(declaring(NEEDED_WHILE, text="- {apiVersion: v1, kind: Pod, labelSelectr: a}"))
    bundle.wait("Ready", saying=[NEEDED_WHILE, "labelSelectr"])
    bundle.delete().gone()
