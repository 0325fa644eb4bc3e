"""Cost follows what changed, and nothing that is kept for that makes the status untrue."""

import itertools

import pytest

from provisioner.cluster.diagnosis.clues import MOST_NAMESPACES
from tests.support import charts, crowds, kinds
from tests.support.drift import PERSON, change
from tests.support.meter import Meter
from tests.support.waiting import eventually

CLAIM = """
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
"""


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


@pytest.mark.slow
def test_one_flapping_deployment_of_100_is_the_only_one_read(bundle, meter):
    running(bundle, crowds.chart(100))
    crowds.flap(bundle)  # After this the watches have caught up with the install.
    meter.take()
    crowds.flap(bundle)
    assert names_read(meter.take(), bundle, "deployments") == {"web-0"}


def test_while_helm_waits_only_what_has_changed_is_diagnosed_again(bundle, meter):
    bundle.apply(crowds.chart(5), helm={"wait": True})
    pod, complaints = crowds.pod_of(bundle)["metadata"], itertools.count()

    def read_for_a_complaint():
        meter.take(quiet=0)
        crowds.post_event(bundle, pod, "FailedSync", complaint := f"complaint {next(complaints)}")
        bundle.wait("Ready", "Unknown", saying=complaint)
        return names_read(meter.take(quiet=0), bundle, "deployments")

    eventually(lambda: read_for_a_complaint() == {"web-0"})  # At first the others are still changing too.
    crowds.set_ready(bundle, True)
    bundle.wait("Ready")


@pytest.mark.slow
def test_a_diagnosis_reads_few_of_the_3000_events_in_its_namespace(bundle, meter):
    running(bundle, crowds.chart(1))
    crowds.post_others_events(bundle, 3000)
    meter.take()
    crowds.set_ready(bundle, False)
    crowds.post_event(bundle, crowds.pod_of(bundle)["metadata"], "FailedMount", "the disk is elsewhere")
    bundle.wait("Healthy", "False", saying="the disk is elsewhere")
    assert max(exchange.size for exchange in meter.take() if "/events" in exchange.target) < 20_000


def test_a_deleted_object_is_the_only_one_read(bundle, meter):
    running(bundle, crowds.chart(1, 50))
    crowds.lose_config_map(bundle, 0)  # After this the watches have caught up with the install.
    meter.take()
    assert crowds.lose_config_map(bundle, 33)["data"]["number"] == "33"
    exchanges = meter.take()
    assert names_read(exchanges, bundle, "configmaps") == {"part-33"}
    assert names_read(exchanges, bundle, "deployments") == names_read(exchanges, bundle, "secrets") == set()


def test_reported_drift_and_kept_leftovers_are_not_read_again_for_another_change(bundle, meter):
    bundle.apply(charts.chart(CLAIM)).installed()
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


def watched_for_clues(exchanges):
    paths = {exchange.target.partition("?")[0] for exchange in exchanges if "watch=true" in exchange.target}
    return {path for path in paths if path.endswith(("/pods", "/events"))}


def test_pods_and_events_are_watched_only_in_the_namespace_of_the_fault(bundle, meter):
    running(bundle, crowds.chart(1))
    meter.take()
    crowds.set_ready(bundle, False)
    own = {f"/api/v1/namespaces/{bundle.namespace}/{plural}" for plural in ("pods", "events")}
    eventually(lambda: watched_for_clues(meter.exchanges) == own)


def test_faults_in_many_namespaces_share_one_watch_and_lose_no_news(api, new_bundle, bundle, meter):
    namespaces = [f"{bundle.name}-{number}" for number in range(MOST_NAMESPACES + 1)]
    for namespace in namespaces:
        api.apply({"kind": "Namespace", "metadata": {"name": namespace}})
    claims = [CLAIM.replace("name: data", f"name: data, namespace: {namespace}") for namespace in namespaces]
    crowd = new_bundle().apply(charts.chart(*claims))
    eventually(lambda: "/api/v1/events" in watched_for_clues(meter.exchanges))

    def complain(complaint):
        crowds.post_event(bundle, crowds.pod_of(bundle)["metadata"], "FailedSync", complaint)
        bundle.wait("Healthy", "False", saying=complaint)
        meter.take()

    bundle.apply(crowds.chart(1)).wait("Healthy", "False", "Progressing")
    complain("among many")
    crowd.apply(charts.chart(charts.CONFIG)).wait("Ready")
    eventually(lambda: f"/api/v1/namespaces/{bundle.namespace}/events" in watched_for_clues(meter.exchanges))
    complain("alone again")


def test_an_unready_custom_resource_is_read_for_its_own_workloads_and_not_for_others_events(api, bundle, meter):
    version = f"{kinds.define(api, bundle)}/v1"
    bundle.apply(charts.chart(kinds.toy(version))).wait("Ready")
    unready = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
    toy = api.patch("Toy", "one", bundle.namespace, unready, "status", version)
    bundle.wait("Healthy", "False")

    def passes_over_events():
        meter.take()
        crowds.post_others_events(bundle, 5)
        return not names_read(meter.take(quiet=1), bundle, "toys")

    eventually(passes_over_events)  # The passes that the change itself caused may not be over yet.

    owner = {"apiVersion": version, "kind": "Toy", "name": "one", "uid": toy["metadata"]["uid"]}
    pod = {"serviceAccountName": "absent", "containers": [{"name": "main", "image": "localhost/busybox:1"}]}
    labels = {"app": "toy"}
    api.apply(
        {
            "kind": "Deployment",
            "metadata": {"name": "toy", "namespace": bundle.namespace, "ownerReferences": [owner]},
            "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
        }
    )
    bundle.wait("Healthy", "False", saying='serviceaccount "absent" not found')
