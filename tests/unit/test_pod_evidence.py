"""What a pod's status and Events amount to, and what an unfinished update means, on hand-built objects."""

import math

import pytest

from provisioner.api.failures import Stage
from provisioner.api.manifests import Ref
from provisioner.api.text import timestamp
from provisioner.cluster.diagnosis import evidence, owned, rollout, waits
from provisioner.cluster.diagnosis.finding import Cause, Finding, Progress
from provisioner.cluster.health import State

T, DAY = 1_700_000_000, 86_400
POD, SET = Ref("v1", "Pod", "n", "db-1"), Ref("apps/v1", "StatefulSet", "n", "db")
READY = {"type": "Ready", "status": "True"}


def pod(spec=None, **status):
    metadata = {"name": "p", "namespace": "n", "creationTimestamp": timestamp(T)}
    spec = {"restartPolicy": "Always", "containers": [{"name": "main"}], **(spec or {})}
    return {"metadata": metadata, "spec": spec, "status": status}


def event(reason, kind="Normal", source="autoscaler", message="words"):
    head = {"metadata": {"creationTimestamp": timestamp(T)}, "involvedObject": {}}
    return head | {"type": kind, "reason": reason, "message": message, "source": {"component": source}}


def unscheduled(message="Insufficient cpu", spec=None, **status):
    refusal = {"type": "PodScheduled", "status": "False", "message": message, "lastTransitionTime": timestamp(T)}
    return pod(spec, conditions=[refusal], **status)


def restarted(ran, restarts):
    ended = {"exitCode": 1, "startedAt": timestamp(T - ran), "finishedAt": timestamp(T)}
    states = {"state": {"running": {"startedAt": timestamp(T)}}, "lastState": {"terminated": ended}}
    return pod(conditions=[READY], containerStatuses=[{"name": "main", "restartCount": restarts, **states}])


@pytest.mark.parametrize(
    ("ran", "restarts", "proof"),
    [(1, 9, 10), (70, 1, 140), (600, 1, 60), (600, 2, 900), (30 * DAY, 1, 60), (30 * DAY, 7, 60)],
)
def test_a_restarted_container_has_to_outlast_its_last_run_unless_the_crash_stands_alone(ran, restarts, proof):
    assert evidence.of_pod(restarted(ran, restarts), [], T + proof - 1).state(T) is State.UNHEALTHY
    assert evidence.of_pod(restarted(ran, restarts), [], T + proof) is None


@pytest.mark.parametrize(
    ("events", "state"),
    [
        ([], State.UNHEALTHY),
        ([event("TriggeredScaleUp")], State.PROGRESSING),
        ([event("Nominated"), event("FailedScheduling", "Warning", "default-scheduler")], State.PROGRESSING),
        ([event("NotTriggerScaleUp"), event("TriggeredScaleUp")], State.PROGRESSING),
        ([event("TriggeredScaleUp"), event("FailedScaleUp", "Warning")], State.UNHEALTHY),
        ([event("Nominated"), event("FailedScheduling", "Warning")], State.UNHEALTHY),
    ],
)
def test_the_autoscalers_last_word_decides_on_an_unschedulable_pod(events, state):
    cause = evidence.of_pod(unscheduled(), events, T + DAY)
    assert cause.state(T + DAY) is state and "Insufficient cpu" in cause.text


@pytest.mark.parametrize(
    ("body", "events"),
    [
        (unscheduled(nominatedNodeName="big"), []),
        (unscheduled(spec={"schedulingGates": [{"name": "queue"}]}), []),
        (unscheduled("0/1 nodes are available: 1 node(s) were unschedulable."), []),
        (pod({"nodeName": "a"}), [event("FailedAttachVolume", "Warning", message="Multi-Attach error for volume")]),
    ],
    ids=["preemption", "gates", "a drain", "a volume changes nodes"],
)
def test_a_wait_by_design_is_named_and_never_certain(body, events):
    assert evidence.of_pod(body, events, T + DAY).certain_at == math.inf


def test_the_schedulers_complaint_ends_when_the_pod_has_a_node():
    assert evidence.of_pod(pod({"nodeName": "a"}), [event("FailedScheduling", "Warning")], T + DAY) is None


@pytest.mark.parametrize(
    ("reason", "age", "matters"), [("Evicted", 1, True), ("Evicted", DAY, False), ("NodeShutdown", 1, False)]
)
def test_a_pod_that_its_node_ended_does_not_count_for_ever(reason, age, matters):
    assert owned.still_matters((POD, pod(phase="Failed", reason=reason)), SET, {}, T + age) is matters


@pytest.mark.parametrize(
    ("failed", "never_started", "state"),
    [(2, False, State.PROGRESSING), (3, False, State.UNHEALTHY), (1, True, State.UNHEALTHY)],
)
def test_a_failed_try_is_excused_while_another_may_help(failed, never_started, state):
    tried = Finding(POD, State.UNHEALTHY, cause=Cause("exited", crashed=True, never_started=never_started))
    [judged] = waits.with_retries({"spec": {"backoffLimit": 2}, "status": {"failed": failed}}, [tried])
    assert judged.state is state


def member(revision, ready):
    metadata = {"labels": {"controller-revision-hash": revision}}
    return POD, {"metadata": metadata, "status": {"conditions": [READY] * ready}}


@pytest.mark.parametrize(
    ("current", "members", "words"),
    [
        ("old", [member("old", True), member("old", True), member("new", False)], "2 of 3 old pods still serve"),
        ("old", [member("old", False), member("new", False)], "no old pod still serves"),
        ("new", [member("new", False)], ""),
    ],
)
def test_only_ready_pods_of_an_earlier_template_count_as_serving(current, members, words):
    live = {"spec": {"replicas": 3}, "status": {"currentRevision": current, "updateRevision": "new"}}
    assert rollout.old_pods(SET, live, members) == words


@pytest.mark.parametrize(
    ("spec", "must_be_deleted"),
    [
        ({}, True),
        ({"podManagementPolicy": "Parallel"}, False),
        ({"podManagementPolicy": "Parallel", "updateStrategy": {"type": "OnDelete"}}, True),
        ({"updateStrategy": {"rollingUpdate": {"partition": 2}}}, False),
    ],
)
def test_a_pod_is_to_be_deleted_only_if_nothing_else_replaces_it(spec, must_be_deleted):
    progress = Progress(Stage.STARTING, math.inf, math.inf)
    stuck = Finding(POD, State.UNHEALTHY, cause=Cause("no image"), progress=progress, is_outdated=True)
    [explained] = rollout.with_way_out(SET, {"spec": spec}, [stuck])
    assert ("`kubectl delete pod -n n db-1`" in explained.detail) is must_be_deleted
