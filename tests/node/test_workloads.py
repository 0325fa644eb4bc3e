"""Crashes, updates and waits as a real kubelet reports them."""

import json

import pytest

from provisioner.api.text import epoch
from tests.support.bundles import Bundle, named
from tests.support.charts import CLAIM, USES_THE_CLAIM, chart
from tests.support.faults import deployment
from tests.support.waiting import eventually
from tests.support.web import Web

ABSENT = "localhost/absent:1"


@pytest.fixture(scope="module", autouse=True)
def slow_crasher(api):
    """It runs beside the other tests, since two crashes take over two minutes."""
    with Web() as web:
        bundle = Bundle(api, web, named()).make_namespace()
        yield bundle.apply(chart(deployment("sleep 70; echo out of handles; exit 3")))
        bundle.delete()


def database(**fields):
    body = json.loads(deployment(name="db", kind="StatefulSet", **fields))
    return json.dumps(body | {"spec": body["spec"] | {"serviceName": "db"}}, indent=1)


def test_a_rolling_upgrade_with_a_bad_image_says_that_the_old_pods_still_serve(bundle):
    bundle.apply(chart(deployment(replicas=2))).wait("Ready")
    bundle.apply(chart(deployment(replicas=2, image=ABSENT)))
    bundle.wait("Ready", "False", "Unhealthy", ["ErrImagePull", "2 of 2 old pods still serve"])
    bundle.delete()


def test_a_stateful_set_that_is_rolled_back_names_the_pod_to_delete(api, bundle):
    bundle.apply(chart(database()), onFailure="Rollback").wait("Ready")
    bundle.apply(chart(database(image=ABSENT))).wait("Ready", "False", "Unhealthy", "ErrImagePull")
    bundle.apply(timeout="5s")
    command = f"kubectl delete pod -n {bundle.namespace} db-0"
    bundle.wait("Ready", "False", saying=["olled back", f"`{command}`"])
    assert "check the image's name" not in bundle.condition("Healthy")["message"]

    api.kubectl(*command.split()[1:])
    eventually(lambda: bundle.get("StatefulSet", "db")["status"].get("readyReplicas"))
    eventually(lambda: command not in json.dumps(bundle.status()["conditions"]))
    bundle.delete()


def test_a_claim_that_waits_for_its_first_pod_is_never_a_fault(api, bundle):
    name, storage = {"metadata": {"name": bundle.name}}, {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass"}
    binding = {"provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": "WaitForFirstConsumer"}
    api.apply(storage | name | binding)
    volume = {"capacity": {"storage": "1Mi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/tmp"}}
    api.apply({"kind": "PersistentVolume", **name, "spec": volume | {"storageClassName": bundle.name}})

    bundle.apply(chart(CLAIM, deployment(replicas=0, pod=USES_THE_CLAIM))).wait("Ready", timeout=30)
    assert bundle.get("PersistentVolumeClaim", "data")["status"]["phase"] == "Pending"
    bundle.apply(chart(CLAIM, deployment(pod=USES_THE_CLAIM))).wait("Ready")
    assert bundle.get("PersistentVolumeClaim", "data")["status"]["phase"] == "Bound"
    assert [event for event in bundle.events() if event["type"] == "Warning"] == []
    bundle.delete()


@pytest.mark.slow
def test_a_container_that_crashes_every_70_seconds_stays_in_view(api, slow_crasher):
    def second_run():
        [pod] = api.list("Pod", slow_crasher.namespace)
        [container] = pod["status"]["containerStatuses"]
        return container["restartCount"] >= 2 and container["lastState"]["terminated"]

    slow_crasher.wait("Ready", "False", "Unhealthy", ["exited with code 3", "out of handles"], timeout=150)
    failed_at = slow_crasher.condition("Ready")["lastTransitionTime"]
    run = eventually(second_run, 200)
    slow_crasher.wait("Ready", "False", "Unhealthy", "exited with code 3")
    assert slow_crasher.condition("Ready")["lastTransitionTime"] == failed_at
    assert epoch(failed_at) < epoch(run["finishedAt"])
