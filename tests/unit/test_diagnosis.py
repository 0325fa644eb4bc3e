"""Choosing and folding causes, on hand-built objects."""

from provisioner.api.manifests import Ref
from provisioner.api.text import timestamp
from provisioner.cluster.diagnosis import evidence, excerpts, report
from provisioner.cluster.diagnosis.finding import Cause, Finding
from provisioner.cluster.health import State


def event(reason, kind="Warning", source="kubelet", message="words"):
    metadata = {"creationTimestamp": timestamp(100)}
    return {"metadata": metadata, "type": kind, "reason": reason, "message": message, "source": {"component": source}}


def test_any_warning_comes_through_until_its_author_reports_progress():
    complaint = event("NeverHeardOf")
    assert evidence.of_object({}, [complaint]) == Cause("NeverHeardOf: words", 100 + evidence.PATIENCE)
    assert evidence.of_object({}, [complaint, event("Fine", "Normal", "someone else")])
    assert evidence.of_object({}, [complaint, event("Fine", "Normal")]) is None


def test_a_volume_that_is_being_provisioned_is_no_fault():
    cause = evidence.of_object({"kind": "PersistentVolumeClaim"}, [event("ExternalProvisioning", "Normal")])
    assert cause.state(1e12) is State.PROGRESSING


def test_equal_causes_fold_although_names_and_addresses_differ():
    def pod(number, text):
        name = f"web-{number}"
        cause = text and Cause(text.format(name=name, number=number))
        return Finding(Ref("v1", "Pod", "n", name), State.UNHEALTHY if text else State.HEALTHY, cause=cause)

    pods = [pod(0, None), pod(1, "evicted"), *(pod(n, "{name}: dial 10.0.0.{number}:8080") for n in range(2, 50))]
    web = Finding(Ref("apps/v1", "StatefulSet", "n", "web"), State.UNHEALTHY, children=tuple(pods))
    assert [each.subject + each.cause.text for each in report.lines([web], now=1)] == [
        "StatefulSet n/web: 48 of 50 pods: web-2: dial 10.0.0.2:8080",
        "StatefulSet n/web: pod web-1: evicted",
    ]


def test_the_gist_of_a_log_is_its_last_alarming_line():
    assert excerpts.gist(["up", "panic: nil map", "  main.go:12"]) == "panic: nil map"
    assert excerpts.gist(["one", "two"]) == "two"
    assert excerpts.gist(['{"level":"error","msg":"no \\"db\\"","error":"refused"}']) == 'no "db": refused'
