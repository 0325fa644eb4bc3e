"""A source that stays down is seen everywhere, and the installed release stays."""

from tests.support.bundles import http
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


def test_a_stalled_connection_holds_up_nobody(new_bundle, bundle, web, process):
    """No fetch times out here, since that would free whatever the stalled ones hold."""

    def trickle(request):
        request.send_response(200)
        request.end_headers()
        while not web.closing.wait(1):
            request.wfile.write(b"\0")

    process.ensure(flags=("--fetch-timeout=1h", "--concurrency=1"))
    stalled = [new_bundle(namespace=bundle.namespace, make_namespace=False) for _ in range(10)]
    for waiting in stalled:
        waiting.apply(source=http(web.serve(f"/{waiting.name}.tgz", trickle)))
    eventually(lambda: all(web.hits(f"/{waiting.name}.tgz") for waiting in stalled))

    bundle.apply(chart(CONFIG)).wait("Ready")
    for waiting in stalled:
        waiting.wait("Unpacked", "Unknown")
    # Nor does it hold up its own bundle's next spec, or its deletion.
    stalled[0].apply(chart(CONFIG.replace("settings", "other"))).wait("Ready")
    stalled[1].delete().gone()
