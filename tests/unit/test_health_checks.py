"""spec.health.checks, with the real CEL evaluator."""

import asyncio

import pytest

from provisioner.api.manifests import Ref
from provisioner.api.spec import HealthCheck
from provisioner.cluster.cel import Cel
from provisioner.cluster.health import State, judge
from provisioner.cluster.health_checks import HealthChecks

H, P, U = State.HEALTHY, State.PROGRESSING, State.UNHEALTHY
TOY, SECRET = Ref("example.com/v1", "Toy", "shop", "one"), Ref("v1", "Secret", "shop", "login")
WOUND, SNAPPED = "object.status.spring == 'wound'", "object.status.spring == 'snapped'"
BOTH = {"healthy": WOUND, "failed": SNAPPED}


@pytest.fixture(scope="module")
def tried():
    """The verdict on one object, the mistakes in the checks, and the remark."""

    async def attempt(checks, ref, fields):
        given = [HealthCheck.model_validate({"apiVersion": ref.api_version, "kind": ref.kind} | row) for row in checks]
        subject, live = HealthChecks(given, [TOY, SECRET], cel), {"metadata": {"generation": 2}, **fields}
        verdict = await subject.judge(ref, live) or judge(ref, live)
        return verdict, await subject.mistakes(), subject.remarks.get(ref)

    with asyncio.Runner() as runner:
        cel = Cel()
        yield lambda *checks, ref=TOY, **fields: runner.run(attempt(checks, ref, fields))
        runner.run(cel.close())


@pytest.mark.parametrize(
    ("checks", "status", "state"),
    [
        ([BOTH], {"spring": "wound", "phase": "Failed"}, H),
        ([BOTH], {"spring": "slack", "phase": "Failed"}, P),
        ([BOTH], {"spring": "snapped"}, U),
        ([{"healthy": "true", "failed": SNAPPED}], {"spring": "snapped"}, U),
        ([{"healthy": WOUND}], {"spring": "wound", "phase": "Failed"}, H),
        ([{"healthy": WOUND}], {"spring": "slack", "phase": "Failed"}, U),
        ([{"failed": SNAPPED}], {"spring": "slack"}, H),
        ([{"failed": SNAPPED}], {"spring": "slack", "phase": "Pending"}, P),
        ([{"healthy": "true"}, {"healthy": WOUND}], {"spring": "slack"}, P),
        ([{"healthy": "true", "name": "one"}, BOTH], {"spring": "snapped"}, H),
        ([{**BOTH, "apiVersion": "example.com/v1beta1"}], {"spring": "snapped"}, U),
        ([BOTH], {"spring": "wound", "observedGeneration": 1}, P),
        ([BOTH], {"spring": "snapped", "observedGeneration": 1}, P),
        ([{"healthy": "true"}], {"observedGeneration": 1}, H),
        ([{"healthy": "object.status.observedGeneration > 0"}], {"observedGeneration": 1}, H),
    ],
)
def test_a_check_decides_and_our_rules_answer_what_it_leaves_out(tried, checks, status, state):
    verdict, mistakes, _ = tried(*checks, status=status)
    assert (verdict.state, mistakes) == (state, [])


@pytest.mark.parametrize(
    ("healthy", "status", "saying"),
    [
        (WOUND, {"spring": "slack"}, f'`{WOUND}` (spec.health.checks[0].healthy): status.spring is "slack"'),
        (WOUND, None, "it has no status yet"),
        (WOUND, {"springs": "wound"}, "status.spring is not set (did you mean springs?)"),
        (WOUND, {"key": 1, "gear": 2}, "status.spring is not set (status has gear, key)"),
        ("object.status.gears.all(g, g.turns)", {"gears": [{}]}, "the field turns is not set"),
        ("object.status.gears[0].turns", {"gears": []}, "a list lacks the item"),
        ("object.status.turns > '2'", {"turns": 3}, "cannot be evaluated: No matching overloads"),
        ("object.status.spring", {"spring": "wound"}, "it gives string, not true or false"),
    ],
)
def test_an_unmet_check_says_why(tried, healthy, status, saying):
    verdict, *_ = tried({"healthy": healthy}, **({"status": status} if status else {}))
    assert verdict.state is P and saying in verdict.detail


def test_a_field_that_failed_reads_may_be_absent_and_that_is_told(tried):
    verdict, _, remark = tried({"healthy": WOUND, "failed": "object.status.jam != ''"}, status={"spring": "wound"})
    assert verdict.state is H and "failed counts as false, since status.jam is not set" in remark


@pytest.mark.parametrize(
    ("check", "saying"),
    [
        ({"healthy": "object.a = 1"}, "[0].healthy: the expression does not compile: line 1, column 10"),
        ({"failed": "'yes'"}, "[0].failed: the expression does not compile: it gives string"),
        ({**BOTH, "name": "onee"}, "[0] matches no object: the bundle has no Toy named onee; did you mean one?"),
        ({**BOTH, "name": "zzz"}, "no Toy named zzz; it has one"),
        ({**BOTH, "kind": "Toys"}, "no example.com/v1 Toys; did you mean example.com/v1 Toy?"),
        ({**BOTH, "apiVersion": "v1"}, "no v1 Toy; did you mean example.com/v1 Toy?"),
        ({**BOTH, "kind": "Node"}, "use readyWhen"),
    ],
)
def test_a_mistake_in_a_check_is_named_and_leaves_the_object_to_our_rules(tried, check, saying):
    verdict, [mistake], _ = tried(check, status={"phase": "Failed"})
    assert verdict.detail == "phase is Failed" and saying in mistake


def test_no_check_makes_an_object_healthy_that_is_being_deleted(tried):
    verdict, *_ = tried({"healthy": "true"}, metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"})
    assert "being deleted" in verdict.detail


@pytest.mark.parametrize("healthy", ["object.data.key == ''", "int(object.data.key) > 0", "object[object.data.key]"])
def test_a_secret_is_never_quoted(tried, healthy):
    verdict, *_ = tried({"healthy": healthy}, ref=SECRET, data={"key": "c2VzYW1l"})
    assert verdict.state is P and "c2VzYW1l" not in verdict.detail
