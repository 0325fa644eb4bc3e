"""Cost follows what changed, and nothing that is kept for that makes the status untrue."""

import pytest

from tests.support import charts, crowds
from tests.support.drift import PERSON, change
from tests.support.meter import Meter
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def relay(api, process):
    with Meter(api.sandbox, process.folder) as relay:
        yield relay
        process.stop()


@pytest.fixture
def meter(relay, process):
    process.ensure(flags=relay.flags)
    yield relay
    relay.loses = lambda event: False


def names_read(exchanges, bundle, plural):
    prefix = f"/namespaces/{bundle.namespace}/{plural}/"
    return {exchange.target.partition(prefix)[2].partition("?")[0] for exchange in exchanges} - {""}


def running(bundle, chart, **spec):
    bundle.apply(chart, **spec).wait("Installed", timeout=180)
    crowds.set_ready(bundle, True)
    bundle.wait("Ready", timeout=180)
    return bundle


def test_one_flapping_deployment_of_100_is_the_only_one_read(bundle, meter):
    running(bundle, crowds.chart(100))
    meter.take()
    crowds.flap(bundle)
    assert names_read(meter.take(), bundle, "deployments") == {"web-0"}


def test_a_diagnosis_reads_few_of_the_3000_events_in_its_namespace(bundle, meter):
    running(bundle, crowds.chart(1))
    crowds.post_others_events(bundle, 3000)
    meter.take()
    crowds.set_ready(bundle, False)
    crowds.post_event(bundle, crowds.pod_of(bundle)["metadata"], "FailedMount", "the disk is elsewhere")
    bundle.wait("Healthy", "False", saying="the disk is elsewhere")
    assert max(exchange.size for exchange in meter.take() if "/events" in exchange.target) < 20_000


def test_a_deleted_object_is_the_only_one_read(bundle, meter):
    running(bundle, crowds.chart(5, 50))
    meter.take()
    assert crowds.lose_config_map(bundle, 33)["data"]["number"] == "33"
    exchanges = meter.take()
    assert names_read(exchanges, bundle, "configmaps") == {"part-33"}
    assert names_read(exchanges, bundle, "deployments") == names_read(exchanges, bundle, "secrets") == set()


def test_reported_drift_and_kept_leftovers_are_not_read_again_for_another_change(bundle, meter):
    claim = "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data}\nspec: "
    claim += "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
    bundle.apply(charts.chart(claim)).installed()
    running(bundle, crowds.chart(1, 3), drift={"mode": "Report"})
    change(bundle, PERSON, "ConfigMap", "part-1", {"data": {"colour": "blue"}})
    bundle.api.delete("ConfigMap", "part-2", bundle.namespace)
    bundle.wait("Drifted", saying=("part-1", "part-2"))

    def toggle(is_ready):
        crowds.set_ready(bundle, is_ready)
        bundle.wait("Healthy", str(is_ready))
        return meter.take()

    toggle(False)
    exchanges = toggle(True)
    assert names_read(exchanges, bundle, "configmaps") == set()
    assert names_read(exchanges, bundle, "persistentvolumeclaims") == set()
    assert bundle.status()["leftovers"]["kept"]

    bundle.api.delete("PersistentVolumeClaim", "data", bundle.namespace)
    eventually(lambda: "leftovers" not in bundle.status())


def test_the_interval_makes_up_for_events_that_a_watch_has_lost(bundle, meter):
    running(bundle, crowds.chart(1, 3), interval="2s")
    meter.loses = lambda event: '"part-' in event or '"web-' in event
    change(bundle, PERSON, "ConfigMap", "part-1", {"data": {"colour": "blue"}})
    crowds.lose_config_map(bundle, 2)
    eventually(lambda: bundle.get("ConfigMap", "part-1")["data"]["colour"] == "red")
    crowds.flap(bundle)


def test_a_revision_is_not_accepted_on_a_kept_verdict(bundle, meter):
    bundle.apply(crowds.chart(2, running=2)).installed()
    crowds.set_ready(bundle, True, 1)
    eventually(lambda: "web-1" not in bundle.wait("Healthy", "False", saying="web-0"))
    meter.take()
    meter.loses = lambda event: '"web-1' in event
    crowds.set_ready(bundle, False, 1)
    eventually(lambda: not bundle.get("Deployment", "web-1")["status"].get("availableReplicas"))
    crowds.set_ready(bundle, True, 0)
    bundle.wait("Healthy", "False", saying="web-1")
    assert not bundle.status().get("lastHealthyRevision")


def test_a_kept_diagnosis_gives_way_to_news_and_to_time(bundle, meter):
    bundle.apply(crowds.chart(2, running=2)).wait("Healthy", "False", saying=("web-0", "web-1"))
    pods = [crowds.pod_of(bundle, number)["metadata"] for number in range(2)]
    crowds.post_event(bundle, pods[0], "FailedMount", "the disk is elsewhere")
    bundle.wait("Healthy", "False", "Unhealthy", saying="the disk is elsewhere")  # Only time makes it certain.
    crowds.post_event(bundle, pods[1], "FailedSync", "the first complaint")
    bundle.wait("Healthy", "False", saying="the first complaint")
    meter.take()
    crowds.post_event(bundle, pods[1], "FailedSync", "the second complaint")
    bundle.wait("Healthy", "False", saying=("the disk is elsewhere", "the second complaint"))
    assert names_read(meter.take(), bundle, "deployments") == {"web-1"}


def test_a_lost_right_to_read_shows_within_the_interval(bundle, meter):
    running(bundle.restrict("deployments", "replicasets", "pods", "events"), crowds.chart(1), interval="2s")
    bundle.restrict()
    eventually(lambda: 'cannot get resource "deployments"' in bundle.condition("Ready")["message"])
