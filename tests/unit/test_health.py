import pytest

from provisioner.api.manifests import Ref
from provisioner.cluster.health import State, judge

H, P, U = State.HEALTHY, State.PROGRESSING, State.UNHEALTHY
ROLLED_OUT = {"replicas": 1, "updatedReplicas": 1, "availableReplicas": 1}
ONE_NODE = {"desiredNumberScheduled": 1, "updatedNumberScheduled": 1}


def conditions(kind, status="True", reason=""):
    return {"conditions": [{"type": kind, "status": status, "reason": reason}]}


@pytest.mark.parametrize(
    ("kind", "spec", "status", "state"),
    [
        ("apps/v1 Deployment", {}, ROLLED_OUT, H),
        ("apps/v1 Deployment", {}, {**ROLLED_OUT, "observedGeneration": 1}, P),
        ("apps/v1 Deployment", {}, {**ROLLED_OUT, "replicas": 2}, P),
        ("apps/v1 Deployment", {}, conditions("Progressing", "False", "ProgressDeadlineExceeded"), U),
        ("apps/v1 DaemonSet", {}, ONE_NODE, P),
        ("apps/v1 DaemonSet", {}, {**ONE_NODE, "numberAvailable": 1}, H),
        ("apps/v1 StatefulSet", {"replicas": 2}, {"readyReplicas": 2, "updatedReplicas": 1}, P),
        ("apps/v1 StatefulSet", {"updateStrategy": {"rollingUpdate": {"partition": 1}}}, {"readyReplicas": 1}, H),
        ("apps/v1 StatefulSet", {"updateStrategy": {"type": "OnDelete"}}, {"readyReplicas": 1}, H),
        ("apps/v1 ReplicaSet", {"replicas": 2}, {"availableReplicas": 1}, P),
        ("batch/v1 Job", {}, {}, P),
        ("batch/v1 Job", {}, conditions("Complete"), H),
        ("batch/v1 Job", {}, conditions("Failed"), U),
        ("v1 Pod", {}, conditions("Ready"), H),
        ("v1 Pod", {}, {"phase": "Failed"}, U),
        ("v1 PersistentVolumeClaim", {}, {"phase": "Pending"}, P),
    ],
)
def test_the_built_in_kinds(kind, spec, status, state):
    live = {"metadata": {"generation": 2}, "spec": spec, "status": {"observedGeneration": 2, **status}}
    assert judge(Ref(*kind.split(), "ns", "a"), live).state is state


def test_a_missing_workload_is_a_fault_but_a_job_may_remove_itself():
    assert judge(Ref("apps/v1", "Deployment", "ns", "a"), None).state is U
    assert judge(Ref("batch/v1", "Job", "ns", "a"), None).state is H
