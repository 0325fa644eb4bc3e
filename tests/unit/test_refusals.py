"""Reading the API server's refusals, and keeping what a failed revision has done."""

import json

import pytest

from provisioner.api import immutable
from provisioner.api.manifests import Ref
from provisioner.api.outage import Outage
from provisioner.api.refusal import Complaint, Refusal
from provisioner.api.setback import Setback, stamp


def invalid(field, message):
    status = {"message": f"it is invalid: {message}", "details": {"causes": [{"field": field, "message": message}]}}
    return Refusal.read(422, json.dumps(status).encode())


@pytest.mark.parametrize(
    ("message", "is_immutable"),
    [
        ('Invalid value: {"matchLabels":{"app":"shop"}}: field is immutable', True),
        ("Forbidden: updates to statefulset spec for fields other than 'replicas' are forbidden", True),
        ('Invalid value: ["None"]: may not change once set', True),
        ('Invalid value: "immutable": must be a number', False),
        ("Invalid value: 99999: must be between 1 and 65535, inclusive", False),
    ],
)
def test_only_the_servers_own_words_make_a_field_immutable(message, is_immutable):
    assert invalid("spec", message).says_immutable == is_immutable


@pytest.mark.parametrize("body", [b"", b"<html>", b"[]", b'{"details": 1}', b"\xff"])
def test_an_answer_that_is_no_status_is_named_by_its_code(body):
    assert Refusal.read(502, body).message == "the API server answered 502"


def stateful_set(**spec):
    return {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db", "uid": "1"}, "spec": spec}


def test_neither_a_default_nor_a_field_that_may_change_is_blamed():
    complaint = Complaint("spec", "Forbidden: updates to spec for fields other than 'replicas' are forbidden")
    deployed, wanted = stateful_set(replicas=1, serviceName="a"), stateful_set(replicas=2, serviceName="b")
    live = stateful_set(replicas=1, serviceName="a", podManagementPolicy="OrderedReady")
    [found] = immutable.differences(complaint, live, wanted, deployed)
    assert (found.field, found.old, found.new) == ("spec.serviceName", "a", "b")


def test_an_autoscaler_and_a_rollout_do_not_bring_a_retry():
    before = stamp(stateful_set(replicas=1, serviceName="a"))
    assert stamp(stateful_set(replicas=5, serviceName="a") | {"status": {"readyReplicas": 5}}) == before
    assert stamp(stateful_set(replicas=1, serviceName="b")) != before != stamp(None)


def test_a_setback_is_stored_whole_and_a_damaged_one_is_dropped():
    setback = Setback("a1", "größer\nAlso: x", {Ref("v1", "Secret", "shop", "db"): "b2"}, {"Secret shop/db": "Refused"})
    assert Setback.from_text(setback.as_text()) == setback
    assert [Setback.from_text(text) for text in ("", "é", setback.as_text()[:20])] == [None] * 3


def test_an_outage_is_read_from_the_server_and_not_from_a_pods_log():
    error = 'failed calling webhook "a.example.com": Post "https://gate.policy.svc:443/x": no endpoints available'
    outage = Outage.named_in(error)
    assert (outage.webhook, outage.service) == ("a.example.com", Ref("v1", "Service", "policy", "gate"))
    assert Outage.named_in(f"container main exited with code 1; its log says: {error}") is None
