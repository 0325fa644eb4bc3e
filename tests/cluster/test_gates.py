"""`readyWhen`."""

import pytest

from tests.support import kinds
from tests.support.charts import CONFIG, chart
from tests.support.waiting import eventually


def gate(expression, kind="ConfigMap", **fields):
    return {"readyWhen": [{"apiVersion": "v1", "kind": kind, "expression": expression, **fields}]}


@pytest.mark.slow
def test_a_gate_stays_shut_from_no_kind_through_no_status_to_the_end_of_the_drain(api, new_bundle, controller):
    networks, machines = new_bundle(), new_bundle()
    version = f"{networks.name}.example.com/v1"
    # Read naively, this expression is true of an object without a status.
    expression = "!object.?status.draining.orValue(false)"
    networks.apply(chart(CONFIG), **gate(expression, "Toy", apiVersion=version, name="one", stableFor="3s"))
    machines.apply(chart(CONFIG), dependsOn=[{"name": networks.name}])

    def shut(saying):
        networks.wait("Ready", "False", "GateNotMet", saying)
        assert machines.revisions() == {}

    def report(**status):
        api.patch("Toy", "one", networks.namespace, {"status": status}, "status", version)

    shut(f"does not serve {version} Toy yet")
    kinds.define(api, networks)
    shut(f"there is no Toy named one in the namespace {networks.namespace}")
    api.kubectl("apply", "-n", networks.namespace, "-f", "-", stdin=kinds.toy(version))
    shut(f"Toy {networks.namespace}/one has no status yet")
    report(draining=True)
    shut([f"does not meet `{expression}`", "status.draining is true"])
    machines.wait("Ready", "False", saying=f"Waiting for {networks.name}: spec.readyWhen[0]: Toy")
    report(draining=False)
    shut("must stay so for 3s")
    machines.wait("Ready")

    before = networks.body()
    controller.restart()
    api.kubectl("annotate", "bd", networks.name, "core.rukpak.io/retry=1")
    eventually(lambda: networks.status().get("lastRetry"))
    assert networks.status()["conditions"] == before["status"]["conditions"]
    report(draining=True), report(draining=False)  # However short, a lapse starts the wait again.
    networks.wait("Ready", "False", "GateNotMet")


def test_a_selector_needs_every_match(api, bundle, controller):
    def flag(name, value):
        metadata = {"name": name, "namespace": "default", "labels": {"set": bundle.name}}
        api.apply({"kind": "ConfigMap", "metadata": metadata, "data": {"done": value, "padding": "x" * 300_000}})

    flag("a", "yes"), flag("b", "no")
    bundle.apply(chart(CONFIG), **gate("object.data.done == 'yes'", namespace="*", labelSelector=f"set={bundle.name}"))
    bundle.wait("Ready", "False", "GateNotMet", ["ConfigMap default/b does not meet", "1 of 2 objects"])
    flag("b", "yes")
    bundle.wait("Ready")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (gate("object.data =="), "does not compile: line 1, column 15"),
        (gate("objct.data == 1"), "does not compile: line 1, column 6: undeclared reference"),
        (gate("size(object.data)"), "it gives int, not true or false"),
        (gate("object.data.absent == 1", name="settings"), 'makes the expression fail: Key not found in map: "absent"'),
        (gate("true", labelSelector="a b"), "unable to parse requirement"),
    ],
)
def test_a_bad_gate_is_shut_and_says_why(bundle, controller, fields, cause):
    bundle.apply(chart(CONFIG), **fields).wait("Ready", "False", "GateNotMet", cause)


def test_a_costly_expression_is_ended_and_others_go_on(new_bundle, controller):
    doubling = "['x']" + ".map(a, a + a + a + a)" * 20 + ".size() == 1"
    costly = new_bundle().apply(chart(CONFIG), **gate(doubling))
    costly.wait("Ready", "False", "GateNotMet", "too costly")
    new_bundle().apply(chart(CONFIG), **gate("object.kind == 'ConfigMap'")).wait("Ready")


def test_a_gate_on_a_secret_does_not_quote_it(api, bundle, controller):
    api.apply(
        {"kind": "Secret", "metadata": {"name": "s", "namespace": bundle.namespace}, "stringData": {"k": "hunter2"}}
    )
    for expression in ("object.data.k == ''", "object.data[object.data.k] == ''"):
        bundle.apply(chart(CONFIG), **gate(expression, "Secret", name="s")).wait("Ready", "False", saying="/s ")
    assert "aHVudGVyMg" not in bundle.everything_said(controller)
