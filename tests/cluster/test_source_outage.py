"""A source that stays down is seen everywhere, and the installed release stays."""

from tests.support.charts import CONFIG, chart
from tests.support.waiting import eventually


def test_an_outage_and_its_end_show_in_the_status_an_event_the_log_and_a_metric(bundle, web, controller):
    def is_up(value):
        return f'provisioner_source_up{{name="{bundle.name}"}} {value}.0' in controller.metrics()

    def events(reason):
        return [(event["type"], event["message"]) for event in bundle.events() if event["reason"] == reason]

    bundle.apply(chart(CONFIG), interval="1s").wait("Ready")
    assert is_up(1)
    archive, requests = web.routes.pop(bundle.path), len(web.hits(bundle.path))
    cause = bundle.wait("Unpacked", "False", "UnpackFailed", "404")
    eventually(lambda: len(web.hits(bundle.path)) > requests + 2)

    [(kind, message)] = events("UnpackFailed")
    assert (kind, cause in message) == ("Warning", True)
    assert [line["level"] for line in controller.log(bundle.name) if cause in line["event"]] == ["warning"]
    assert is_up(0)
    assert (bundle.condition("Ready")["status"], bundle.revisions()) == ("True", {1: "deployed"})

    controller.restart()
    eventually(lambda: is_up(0))
    bundle.api.delete("ConfigMap", "settings", bundle.namespace)
    eventually(lambda: bundle.get("ConfigMap", "settings"))
    bundle.wait("Ready")

    web.routes[bundle.path] = archive
    assert [kind for kind, _ in eventually(lambda: events("UnpackSuccessful"))] == ["Normal"]
    assert is_up(1)
    assert (len(events("UnpackFailed")), bundle.revisions()) == (1, {1: "deployed"})


def test_a_source_that_never_worked_is_announced_once(bundle, web, controller):
    bundle.define(chart(CONFIG))
    del web.routes[bundle.path]
    bundle.apply().wait("Ready", "False", "UnpackFailed")
    eventually(lambda: len(web.hits(bundle.path)) > 1)
    assert bundle.event_reasons().count("UnpackFailed") == 1
