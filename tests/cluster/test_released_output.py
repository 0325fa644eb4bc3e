"""Release 0.1.0's controller and today's do the same work, and today's says no less in its metrics and its log."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support import released
from tests.support.bundles import Bundle, named
from tests.support.charts import CONFIG, SERVICE, chart
from tests.support.controller import Controller
from tests.support.waiting import eventually
from tests.support.web import Web


def work(api, folder, **settings):
    """Take a bundle through every kind of action. Return the metrics and the log."""
    controller = Controller(api.sandbox, folder)
    with Web() as web:
        bundle = Bundle(api, web, named()).make_namespace()
        try:
            controller.start(**settings)
            bundle.apply(chart(CONFIG, SERVICE), onFailure="Rollback").wait("Ready")
            bundle.apply(values={"bad": True}).wait("Ready", "False", saying="Rolled back to revision 1")
            bundle.apply(values={"greeting": "good"}).wait("Ready")
            eventually(lambda: f'name="{bundle.name}",reason="Ready"' in controller.metrics())
            while_ready = controller.metrics()
            bundle.delete().gone()
            metrics = [while_ready, controller.metrics()]
        finally:
            bundle.delete()
            controller.stop()
    return {"metrics": metrics, "log": controller.log()}


@pytest.fixture(scope="module")
def outputs(api, process, tmp_path_factory):
    process.stop()
    return (
        work(api, tmp_path_factory.mktemp("released"), program=released.program()),
        work(api, tmp_path_factory.mktemp("today")),
    )


def series(output):
    """Each metric's type, name and labels. The labels' values count too, but for a bundle's name and reason."""
    families = [family for text in output["metrics"] for family in text_string_to_metric_families(text)]
    return {
        (family.type, sample.name, *sorted(label_text(*label) for label in sample.labels.items()))
        for family in families
        for sample in family.samples
        if family.name.startswith("provisioner_")
    }


def label_text(key, value):
    return key if key in ("name", "reason") else f"{key}={value}"


def key_sets(output):
    """Warnings and the libraries' lines are left out, since they depend on timing."""
    lines = [line for line in output["log"] if line["level"] == "info" and line.get("logger", "helm") == "helm"]
    return {frozenset(line) for line in lines}


def test_every_metric_keeps_its_type_and_labels(outputs):
    old, new = map(series, outputs)
    assert ("counter", "provisioner_actions_total", "action=Rollback", "result=Succeeded") in old
    assert old - new == set()


def test_keys_that_shared_a_log_line_still_do(outputs):
    old, new = map(key_sets, outputs)
    assert any({"bundledeployment", "reconcile_id", "action", "logger"} <= keys for keys in old)
    assert [sorted(keys) for keys in old if not any(keys <= found for found in new)] == []
