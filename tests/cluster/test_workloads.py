"""What waits as designed is no failure, a failure stays in view, and the status says whether the old pods serve.

The controllers and the scheduler are real. The tests do the kubelet's part, so that no long run need be waited for.
"""

import json
import time

import pytest

from tests.support import crowds, kinds
from tests.support.charts import CLAIM, CONFIG, USES_THE_CLAIM, chart
from tests.support.faults import deployment, job
from tests.support.plugin import Plugin
from tests.support.pods import play_kubelet, pods_of
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("controller")

UNSCHEDULED = {"schedulerName": "none"}
NO_IMAGE = {"reason": "ErrImagePull", "message": "not found"}
BACK_OFF = {"reason": "CrashLoopBackOff"}
REFUSED = "apiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata: {name: web}\nspec: {}"  # After the workloads.


@pytest.fixture
def plugin(api):
    return Plugin(api.sandbox)


def web(**fields):
    return deployment(pod=UNSCHEDULED, **fields)


def migration(**spec):
    body = json.loads(job("exit 3", pod=UNSCHEDULED))
    return json.dumps(body | {"spec": body["spec"] | spec}, indent=1)


def end(bundle, pod, code):
    state = {"terminated": {"exitCode": code, "reason": "Error" if code else "Completed"}}
    container = {"name": "main", "image": "", "imageID": "", "ready": False, "restartCount": 0, "state": state}
    status = {"phase": "Failed" if code else "Succeeded", "containerStatuses": [container]}
    bundle.api.patch("Pod", pod["metadata"]["name"], bundle.namespace, {"status": status}, "status")


def running(bundle, *templates, count=1, **spec):
    pods = pods_of(bundle.apply(chart(*templates), **spec), count)
    for pod in pods:
        play_kubelet(bundle, pod, started=3600)
    bundle.wait("Ready")
    return pods


def judged_afresh(bundle):
    """A new generation with the same content."""
    return bundle.apply(interval=f"{bundle.body()['metadata']['generation']}h")


def available(bundle):
    eventually(lambda: bundle.get("Deployment", "web")["status"].get("availableReplicas"))
    return judged_afresh(bundle)


def warn(bundle, subject, reason, message):
    metadata = subject["metadata"]
    involved = {key: metadata[key] for key in ("name", "namespace", "uid") if key in metadata}
    event = {
        "metadata": {"generateName": f"{metadata['name']}."},
        "involvedObject": {"apiVersion": subject["apiVersion"], "kind": subject["kind"], **involved},
        "type": "Warning",
        "reason": reason,
        "message": message,
    }
    assert bundle.api.request("POST", bundle.api.path("Event", "", metadata.get("namespace", "default")), event).ok


def test_a_claim_that_waits_for_its_first_pod_is_healthy_until_there_is_one(api, bundle):
    storage = {"provisioner": "example.com/disk", "volumeBindingMode": "WaitForFirstConsumer"}
    api.apply({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": bundle.name}, **storage})
    bundle.apply(chart(CONFIG), onFailure="Rollback").wait("Ready")
    bundle.apply(chart(CLAIM, deployment(replicas=0, pod=USES_THE_CLAIM))).wait("Ready", timeout=30)
    assert bundle.revisions() == {1: "superseded", 2: "deployed"}

    spec = json.loads(deployment(pod=USES_THE_CLAIM))["spec"]["template"]["spec"]
    api.apply({"kind": "Pod", "metadata": {"name": "visitor", "namespace": bundle.namespace}, "spec": spec})
    claim = bundle.get("PersistentVolumeClaim", "data")
    warn(bundle, claim, "Nudge", "in place of the volume controller's next round")
    bundle.wait("Ready", "False", saying=f"PersistentVolumeClaim {bundle.namespace}/data")


def test_a_pod_for_which_a_node_is_coming_is_progressing_until_the_timeout(bundle):
    [pod] = pods_of(bundle.apply(chart(deployment())))
    crowds.post_event(bundle, pod["metadata"], "NotTriggerScaleUp", "max node group size reached", "Normal")
    bundle.wait("Ready", "False", "Unhealthy", "no nodes available")
    crowds.post_event(bundle, pod["metadata"], "TriggeredScaleUp", "pod triggered scale-up: [{pool 0->1}]", "Normal")
    bundle.wait("Ready", "False", "Progressing", "it waits for a node (TriggeredScaleUp", timeout=30)
    bundle.apply(timeout="1s").wait("Ready", "False", "Unhealthy", "(spec.timeout)")


def test_a_job_within_its_backoff_limit_is_progressing(bundle):
    end(bundle, pods_of(bundle.apply(chart(migration(backoffLimit=2))))[0], 3)
    bundle.wait("Ready", "False", "Progressing", ["exited with code 3", "within its backoffLimit"], timeout=30)
    assert "Unhealthy" not in bundle.event_reasons()


def test_a_job_that_gives_up_is_explained_by_its_last_try_although_the_pod_is_gone(api, bundle, plugin):
    body = json.loads(migration(backoffLimit=2))
    body["spec"]["template"]["spec"]["restartPolicy"] = "OnFailure"
    [pod] = pods_of(bundle.apply(chart(json.dumps(body, indent=1))))
    play_kubelet(bundle, pod, crashed_after=1, waiting=BACK_OFF)
    bundle.wait("Ready", "False", "Progressing", "exited with code 3")
    play_kubelet(bundle, pod, crashed_after=1, waiting=BACK_OFF, restarts=2)
    eventually(lambda: not api.list("Pod", bundle.namespace))
    message = judged_afresh(bundle).wait("Ready", "False", "Unhealthy", ["code 3", "BackoffLimitExceeded"], timeout=30)
    assert "within its backoffLimit" not in message
    api.delete("Job", "migrate", bundle.namespace)
    assert "✗ Job migrate: pod migrate-" in plugin("status", bundle.name, code=1).stdout


def test_only_a_crash_since_the_upgrade_rolls_it_back(bundle):
    [pod] = running(bundle, web())
    play_kubelet(bundle, pod, started=65, crashed_after=600, restarts=2, ready=False)
    bundle.wait("Ready", "False", "Unhealthy", "exited with code 3")
    play_kubelet(bundle, pod, started=65, crashed_after=600, restarts=2)
    available(bundle).apply(chart(web(), CONFIG), onFailure="Rollback").installed(2)
    overdue_at = time.time() + 2
    eventually(lambda: time.time() > overdue_at)
    bundle.apply(timeout="1s").wait("Ready", "False", "Unhealthy", "exited with code 3")
    bundle.apply(interval="1h").wait("Ready", "False", "Unhealthy", "exited with code 3")
    assert bundle.revisions() == {1: "superseded", 2: "deployed"}

    play_kubelet(bundle, pod, crashed_after=65, restarts=3)
    eventually(lambda: 3 in bundle.revisions())


def test_a_slow_crash_loop_outlasts_a_new_pod_a_restart_and_an_unrelated_revision(api, bundle, controller, plugin):
    [first] = running(bundle, web())
    play_kubelet(bundle, first, started=65, crashed_after=600, restarts=2, ready=False)
    bundle.wait("Ready", "False", "Unhealthy", "exited with code 3", timeout=30)

    api.delete("Pod", first["metadata"]["name"], bundle.namespace)
    [second] = pods_of(bundle, other_than=[first])
    controller.stop()
    play_kubelet(bundle, second, started=65)
    controller.restart()
    available(bundle).wait("Ready", "False", "Unhealthy", ["exited with code 3", "have run well for 15m"])
    assert "✗ Deployment web: pod web-" in plugin("status", bundle.name, code=1).stdout
    bundle.apply(chart(web(), CONFIG)).installed(2)
    bundle.wait("Ready", "False", "Unhealthy", "exited with code 3")

    bundle.apply(chart(web(image="localhost/mended:1")))
    play_kubelet(bundle, pods_of(bundle, other_than=[second])[0])
    bundle.wait("Ready")
    assert "failures" not in bundle.status()


def test_a_failure_stays_when_its_events_expire_and_ends_when_the_pod_gets_further(api, bundle):
    [pod] = pods_of(bundle.apply(chart(web())))
    crowds.post_event(bundle, pod["metadata"], "FailedMount", "the disk is elsewhere")
    bundle.wait("Ready", "False", "Unhealthy", "the disk is elsewhere")
    assert api.request("DELETE", api.path("Event", "", bundle.namespace)).ok
    judged_afresh(bundle).wait("Ready", "False", "Unhealthy", "the disk is elsewhere", timeout=30)
    play_kubelet(bundle, pod, ready=False)
    bundle.wait("Ready", "False", "Progressing")


def test_a_failed_job_stays_failed_after_its_ttl_until_a_revision_runs_it_again(api, new_bundle, controller):
    seen, unseen, fine = bundles = [new_bundle().apply(chart(migration(ttlSecondsAfterFinished=0))) for _ in range(3)]
    for bundle in bundles:
        bundle.wait("Healthy", "False", saying="it has not completed")

    def finish(bundle, code):
        end(bundle, pods_of(bundle)[0], code)
        eventually(lambda: bundle.get("Job", "migrate") is None)

    finish(seen, 3)
    finish(fine, 0)
    seen.wait("Ready", "False", "Unhealthy", "has since been removed", timeout=30)
    fine.wait("Ready")
    controller.stop()
    finish(unseen, 3)
    assert api.request("DELETE", api.path("Event", "", seen.namespace)).ok
    controller.restart()
    judged_afresh(unseen).wait("Ready", "False", "Unhealthy", ["BackoffLimitExceeded", "has since been removed"])
    judged_afresh(seen).wait("Ready", "False", "Unhealthy", "has since been removed")
    assert seen.get("Job", "migrate") is None

    seen.apply(chart(migration(ttlSecondsAfterFinished=0), CONFIG)).wait("Ready", "False", "Progressing")
    finish(seen, 0)
    seen.wait("Ready")


def test_a_failed_upgrade_says_whether_the_workloads_still_serve(bundle):
    [pod] = running(bundle, web())
    bundle.apply(chart(web(), REFUSED)).wait("Ready", "False", "UpgradeFailed")
    bundle.wait("Healthy", "False", "InstallationStatusFalse", "still serves: 1 workload healthy", timeout=30)
    play_kubelet(bundle, pod, waiting=NO_IMAGE)
    bundle.wait("Healthy", "False", "InstallationStatusFalse", ["is not healthy", "ErrImagePull"])
    assert bundle.status()["lastHealthyRevision"] == 1


@pytest.mark.parametrize("failure", [[], [REFUSED]], ids=["deployed", "failed"])
def test_health_follows_a_rollback_by_hand_while_suspended(bundle, failure):
    [old] = running(bundle, web())
    bundle.apply(chart(web(image="localhost/absent:1"), *failure))
    play_kubelet(bundle, pods_of(bundle, other_than=[old])[0], waiting=NO_IMAGE)
    bundle.apply(suspend=True).wait("Ready", "False", "Suspended")
    bundle.wait("Healthy", "False", saying=["ErrImagePull", "1 of 1 old pods still serves"], timeout=30)
    bundle.helm("rollback", bundle.name, "1")
    bundle.wait("Healthy", str(not failure), saying="1 workload healthy")


def test_a_cluster_scoped_resource_is_heard_with_all_that_it_owns(api, bundle):
    group = f"{bundle.name}.example.com"
    api.apply(kinds.definition(group, scope="Cluster"))
    eventually(lambda: api.request("GET", f"/apis/{group}/v1").ok)
    bundle.apply(chart(kinds.toy(f"{group}/v1"))).wait("Ready")
    toy = api.get("Toy", "one", "", f"{group}/v1")

    def owned(owner, body):
        reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"]}
        reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
        return api.apply(
            body | {"metadata": {"name": "web", "namespace": bundle.namespace, "ownerReferences": [reference]}}
        )

    warn(bundle, owned(owned(toy, {"kind": "ConfigMap"}), {"kind": "Secret"}), "NoIssuer", "the issuer is gone")
    stranger = api.apply({"kind": "ConfigMap", "metadata": {"name": "other", "namespace": bundle.namespace}})
    warn(bundle, stranger, "Unrelated", "someone else's trouble")
    warn(bundle, toy, "ReconcileError", "the licence server is down")
    stalled = {"conditions": [{"type": "Stalled", "status": "True", "reason": "NoLicence"}]}
    api.patch("Toy", "one", "", {"status": stalled}, "status", f"{group}/v1")
    bundle.wait("Ready", "False", "Unhealthy", ["NoLicence", "the licence server is down"], timeout=30)

    warn(bundle, owned(toy, {"kind": "Service", "spec": {"ports": [{"port": 80}]}}), "NoAddress", "the pool is empty")
    owned(toy, json.loads(web()))
    play_kubelet(bundle, pods_of(bundle)[0], waiting=NO_IMAGE)
    saying = ["Service web: NoAddress", "Secret web: NoIssuer", "Deployment web: pod web-", "ErrImagePull"]
    assert "Unrelated" not in bundle.wait("Healthy", "False", saying=saying)
    api.delete("Toy", "one", "", f"{group}/v1")
