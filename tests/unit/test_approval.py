"""What an approval covers."""

from dataclasses import replace

import pytest

from provisioner.api import approval
from provisioner.api.approval import Step
from provisioner.api.bundle_status import BundleStatus
from provisioner.api.forecast import Effect, Fate, Forecast
from provisioner.api.manifests import Ref
from provisioner.api.names import APPROVE
from provisioner.api.release import Release, Revision, Versions
from provisioner.api.spec import Bundle
from provisioner.api.status import LINE_LIMIT
from provisioner.reconcile.release.approval import still_waiting


def release(*statuses):
    return Release(
        "app", tuple(Revision(number, status, {}, 0, "1", f"uid{number}") for number, status in enumerate(statuses, 1))
    )


STEP = Step("key", "digest", release("deployed"))


def plan(step=STEP, **names):
    effects = [Effect(Ref("v1", "Service", "shop", name), Fate[fate.upper()]) for fate in names for name in names[fate]]
    return approval.plan_of(Forecast(effects), step, Versions("app", "1.0.0"))


def holds(read, now, step=STEP):
    return approval.granted(read.id, now, step, BundleStatus(plan=read)) is not None


@pytest.mark.parametrize(
    ("now", "expected"),
    [
        ({"delete": "ab", "recreate": "c", "create": "xyz", "change": "d"}, True),
        ({"delete": "a"}, True),
        ({"delete": "abc"}, False),
        ({"delete": "ab", "recreate": "cd"}, False),
        ({"recreate": "a"}, False),
    ],
)
def test_it_holds_until_something_more_would_be_destroyed(now, expected):
    assert holds(plan(delete="ab", recreate="c"), plan(**now)) == expected


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"release": release("deployed", "failed")}, True),
        ({"release": release("superseded", "deployed")}, False),
        ({"release": None}, False),
        ({"digest": "other"}, False),
        ({"key": "another bundle's"}, False),
    ],
)
def test_it_is_for_one_content_and_one_starting_point(change, expected):
    step = replace(STEP, **change)
    assert holds(plan(), plan(step), step) == expected


def test_a_plan_that_was_edited_in_the_status_approves_nothing():
    read, now = plan(delete="a"), plan(delete="ab")
    assert not holds(read.model_copy(update={"delete": now.delete}), now)


def test_a_large_plan_lists_every_deletion_and_its_request_still_ends_with_the_command():
    names = [f"{number}{'x' * 200}" for number in range(approval.MOST_NAMES + 7)]
    large = plan(create=names, delete=names, recreate=names)
    assert (len(large.create), large.omitted, len(large.delete)) == (approval.MOST_NAMES, 7, len(names))
    request = approval.request("shop", large, "stale\n" * 99, BundleStatus())
    assert len(request) < LINE_LIMIT and "\n" not in request and request.endswith(f"--plan {large.id}`")


def test_an_approved_plan_whose_source_is_out_asks_for_no_approval():
    ready = {"type": "Ready", "status": "False", "reason": "AwaitingApproval", "message": "", "observedGeneration": 1}
    ready["lastTransitionTime"] = "2026-01-01T00:00:00Z"
    stored = BundleStatus.of({"status": {"conditions": [ready]}}).model_copy(update={"plan": plan()})

    def request(given):
        metadata = {"name": "app", "generation": 1, "annotations": {APPROVE: given}}
        return still_waiting(Bundle({"metadata": metadata}), stored).request

    assert "kubectl bundle approve" in request("") and "is approved" in request(plan().id)
