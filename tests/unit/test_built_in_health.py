"""What built-in kinds report besides a rollout: faults, pauses and deletions."""

import pytest

from provisioner.api.manifests import Ref
from provisioner.cluster.health import State, judge

H, P, U = State.HEALTHY, State.PROGRESSING, State.UNHEALTHY
PAUSED, ON_DELETE = {"paused": True, "replicas": 2}, {"updateStrategy": {"type": "OnDelete"}}
API_SERVICE, CLAIM = "apiregistration.k8s.io/v1 APIService", "v1 PersistentVolumeClaim"


def said(kind, status="True", reason="Because", message="of this"):
    return {"conditions": [{"type": kind, "status": status, "reason": reason, "message": message}]}


def verdict(kind, spec, status, **metadata):
    live = {"metadata": {"generation": 2, **metadata}, "spec": spec, "status": {"observedGeneration": 2, **status}}
    return judge(Ref(*kind.split(), "shop", "one"), live)


@pytest.mark.parametrize(
    ("kind", "spec", "status", "state", "text"),
    [
        (API_SERVICE, {}, said("Available", "False", "ServiceNotFound"), U, "not available: ServiceNotFound: of this"),
        (API_SERVICE, {}, {}, P, "not available yet"),
        ("apps/v1 Deployment", PAUSED, {}, H, "it is paused, and has no pods"),
        (
            "apps/v1 Deployment",
            PAUSED,
            {"replicas": 2, "availableReplicas": 2},
            H,
            "paused, and 2 of 2 pods do not have",
        ),
        (
            "apps/v1 Deployment",
            PAUSED,
            {"replicas": 3, "availableReplicas": 2},
            P,
            "paused, and 2 of 3 pods are available",
        ),
        ("apps/v1 Deployment", PAUSED, {"unavailableReplicas": 2}, P, "paused, and 0 of 2 pods are available"),
        ("apps/v1 StatefulSet", ON_DELETE, {"readyReplicas": 1}, H, "OnDelete; delete them"),
        (
            "apps/v1 StatefulSet",
            {"updateStrategy": {"rollingUpdate": {"partition": 1}}},
            {"readyReplicas": 1},
            H,
            "partition",
        ),
        (
            "apps/v1 StatefulSet",
            {"minReadySeconds": 9},
            {"readyReplicas": 1, "updatedReplicas": 1},
            P,
            "0 of 1 pods are available",
        ),
        ("apps/v1 DaemonSet", ON_DELETE, {"desiredNumberScheduled": 1, "numberAvailable": 1}, H, "OnDelete"),
        ("batch/v1 Job", {"suspend": True}, {}, H, "it is suspended"),
        ("batch/v1 Job", {}, said("FailureTarget"), U, "Because: of this"),
        ("v1 PersistentVolume", {}, {"phase": "Failed", "message": "no recycler"}, U, "no recycler"),
        (CLAIM, {}, {"phase": "Bound", **said("ControllerResizeError")}, H, "not yet changed as asked"),
        (
            CLAIM,
            {},
            {"phase": "Bound", "allocatedResourceStatuses": {"storage": "NodeResizeInfeasible"}},
            U,
            "Infeasible",
        ),
        ("storage.k8s.io/v1 VolumeAttachment", {}, {"attachError": {"message": "in use"}}, U, "in use"),
        ("certificates.k8s.io/v1 CertificateSigningRequest", {}, said("Denied"), U, "Denied is True"),
        ("flowcontrol.apiserver.k8s.io/v1 FlowSchema", {}, said("Dangling"), P, "no effect"),
        (
            "policy/v1 PodDisruptionBudget",
            {},
            said("DisruptionAllowed", "False", "SyncFailed"),
            H,
            "blocks every eviction",
        ),
    ],
)
def test_a_built_in_kind_is_heard(kind, spec, status, state, text):
    found = verdict(kind, spec, status)
    assert found.state is state and text in found.detail


@pytest.mark.parametrize(
    ("kind", "spec", "status"),
    [
        (API_SERVICE, {}, said("Available")),
        ("apps/v1 StatefulSet", ON_DELETE, {"readyReplicas": 1, "updatedReplicas": 1}),
        ("v1 PersistentVolume", {}, {"phase": "Available"}),
        ("certificates.k8s.io/v1 CertificateSigningRequest", {}, {}),
        (
            "policy/v1 PodDisruptionBudget",
            {},
            {**said("DisruptionAllowed", "False", "InsufficientPods"), "observedGeneration": 1},
        ),
    ],
)
def test_nothing_is_said_of_a_sound_object(kind, spec, status):
    found = verdict(kind, spec, status)
    assert (found.state, found.detail) == (H, "")


@pytest.mark.parametrize(
    ("kind", "finalizers", "status", "text"),
    [
        ("v1 ConfigMap", ["example.com/hold"], {}, "waits for the finalizer example.com/hold; mend the controller"),
        ("example.com/v1 Toy", ["a.io/x", "foregroundDeletion", "b.io/y"], {}, "the finalizers a.io/x, b.io/y;"),
        (CLAIM, ["kubernetes.io/pvc-protection"], {}, "holds it until no pod uses it"),
        ("v1 Namespace", [], said("NamespaceFinalizersRemaining", message="a.io/x in 1"), "what is in it: a.io/x in 1"),
    ],
)
def test_a_deletion_names_what_holds_it(kind, finalizers, status, text):
    found = verdict(kind, {}, status, deletionTimestamp="2026-01-01T10:00:00Z", finalizers=finalizers)
    assert found.state is P and text in found.detail
