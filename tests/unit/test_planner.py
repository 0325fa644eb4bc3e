import random

import pytest

from provisioner.api.bundle_status import BundleStatus, HistoryEntry, Rollback
from provisioner.api.errors import ProvisionerError
from provisioner.api.names import OWNER_NAME
from provisioner.api.plan import Action, Patience
from provisioner.api.planner import Deploy, Plan, Remove, Situation, Verify, applies_on_server, plan, surplus_revisions
from provisioner.api.release import DIGEST, REVISION, Record, Release, Revision, Versions
from provisioner.api.spec import Spec

NEW, TESTABLE, SICK = Deploy("new"), Verify(to_test=2), Verify()
STANDING = Rollback(digest="new", generation=1, failed_revision=2, to_revision=1, cause="broken")


def spec(**fields):
    source = {"type": "builtin", "builtin": {"name": "app"}}
    return Spec.model_validate({"provisionerClassName": "c", "installNamespace": "n", "source": source, **fields})


def release(*statuses):
    """A status that ends in * is a person's revision. Only the second revision has the new content."""
    revisions = []
    for number, status in enumerate(statuses, 1):
        maker = number - status.endswith("*")
        labels = {OWNER_NAME: "app", REVISION: str(maker), DIGEST: "new" if number == 2 else "old"}
        revisions.append(Revision(number, status.rstrip("*"), labels, 1000, "1"))
    return Release("app", tuple(revisions))


def decide(goal, found, failure=None, now=1000, generation=1, status=None, **fields):
    wanted = spec(**{"onFailure": "Rollback", **fields})
    return plan(goal, Situation(wanted, generation, BundleStatus(**(status or {})), found, Patience(300, now), failure))


@pytest.mark.parametrize(
    ("goal", "found", "action"),
    [
        (NEW, None, Action.INSTALL),
        (NEW, release("failed"), Action.REINSTALL),
        (NEW, release("deployed"), Action.UPGRADE),
        (NEW, release("superseded", "deployed"), Action.NONE),
        (NEW, release("deployed", "failed"), Action.UPGRADE),
        (TESTABLE, release("superseded", "deployed"), Action.TEST),
        (TESTABLE, release("superseded", "superseded", "deployed*"), Action.NONE),
        (TESTABLE, release("deployed", "pending-upgrade*"), Action.NONE),
        (SICK, release("deployed"), Action.NONE),
        (Remove(), release("deployed"), Action.UNINSTALL),
        (Remove(), release("deployed", "pending-upgrade*"), Action.WAIT),
        (Remove(), None, Action.NONE),
    ],
)
def test_each_goal_leads_to_its_action(goal, found, action):
    assert decide(goal, found) == Plan(action)


@pytest.mark.parametrize("goal", [NEW, TESTABLE, SICK])
def test_a_suspended_bundle_gets_no_action(goal):
    found = release("superseded", "failed")
    assert decide(goal, found, "broken", status={"rollback": STANDING}, suspend=True) == Plan(Action.NONE, STANDING)


def test_a_suspended_bundle_is_still_uninstalled():
    assert decide(Remove(), release("deployed"), suspend=True).action is Action.UNINSTALL


@pytest.mark.parametrize(
    ("revision", "result", "action"),
    [(1, "Succeeded", Action.TEST), (2, "Failed", Action.TEST), (2, "Succeeded", Action.NONE)],
)
def test_tests_run_until_this_revision_has_passed_them(revision, result, action):
    history = [HistoryEntry(action="Test", revision=revision, result=result)]
    assert decide(TESTABLE, release("superseded", "deployed"), status={"history": history}).action is action


def test_a_failed_upgrade_goes_back_to_the_revision_that_is_still_deployed():
    assert decide(NEW, release("deployed", "failed"), "broken\nits log") == Plan(Action.ROLLBACK, STANDING)


def test_a_rollback_skips_revisions_that_were_never_healthy():
    found = release("superseded", "superseded", "superseded", "deployed")
    assert decide(SICK, found, "broken", status={"last_healthy_revision": 1}).rollback.to_revision == 1


@pytest.mark.parametrize(
    ("found", "last_healthy", "policy"),
    [
        (release("deployed"), 0, "Rollback"),
        (release("superseded", "deployed"), 0, "Rollback"),
        (release("superseded", "deployed"), 2, "Rollback"),
        (release("superseded", "deployed*"), 1, "Rollback"),
        (release("superseded", "deployed"), 1, "Retry"),
    ],
    ids=["first install", "nothing better", "once healthy", "a person's", "not asked for"],
)
def test_an_unhealthy_revision_is_not_always_rolled_back(found, last_healthy, policy):
    assert decide(SICK, found, "broken", status={"last_healthy_revision": last_healthy}, onFailure=policy) == Plan(
        Action.NONE
    )


def test_a_rollback_whose_target_is_gone_says_so():
    found = Release("app", release("superseded", "superseded", "deployed").revisions[1:])
    assert decide(SICK, found, "broken", status={"last_healthy_revision": 1}) == Plan(Action.NONE, lost_revision=1)


@pytest.mark.parametrize(
    ("later", "now", "action"),
    [
        ([], 1000, Action.ROLLBACK),
        (["pending-rollback"], 1000, Action.UNLOCK),
        (["failed"], 1000, Action.ROLLBACK),
        (["deployed"], 1000, Action.NONE),
        (["pending-upgrade*"], 1000, Action.WAIT),
        (["pending-rollback*"], 1000, Action.WAIT),
        (["pending-upgrade*"], 1300, Action.UNLOCK),
        (["deployed*"], 1000, Action.ROLLBACK),
        (["superseded", "deployed*"], 1000, Action.ROLLBACK),
    ],
)
def test_a_standing_rollback_is_done_only_by_a_revision_of_ours(later, now, action):
    found = release("superseded", "failed", *later)
    assert decide(NEW, found, now=now, status={"rollback": STANDING}) == Plan(action, STANDING)


@pytest.mark.parametrize(("goal", "generation"), [(Deploy("newer"), 1), (NEW, 2)])
def test_new_content_or_a_new_spec_ends_a_rollback(goal, generation):
    found = release("superseded", "failed", "deployed")
    assert decide(goal, found, generation=generation, status={"rollback": STANDING}) == Plan(Action.UPGRADE)


@pytest.mark.parametrize(("found", "action"), [(None, Action.INSTALL), (release("deployed"), Action.UPGRADE)])
def test_a_rollback_does_not_outlive_its_release(found, action):
    assert decide(NEW, found, status={"rollback": STANDING}) == Plan(action)


def surplus(found, limit, policy="Retry", **status):
    wanted = spec(onFailure=policy, helm={"historyLimit": limit})
    return [revision.number for revision in surplus_revisions(found, wanted, BundleStatus(**status))]


def test_the_oldest_records_go_first_but_never_the_deployed_one():
    assert surplus(release("superseded", "deployed", "failed", "failed", "failed"), 2) == [1, 3, 4]


def test_the_last_healthy_record_is_kept_for_a_rollback():
    found = release("superseded", "superseded", "superseded", "deployed")
    assert surplus(found, 3, "Rollback", last_healthy_revision=1) == [2]
    assert surplus(found, 3, "Retry", last_healthy_revision=1) == [2]


def test_a_history_limit_of_zero_keeps_all():
    assert surplus(release("superseded", "superseded", "deployed"), 0) == []


def test_trimming_changes_no_decision():
    rng = random.Random(1)
    for _ in range(2000):
        found = release(*rng.choices(["superseded", "failed", "deployed"], k=rng.randint(1, 8)))
        limit, status = rng.randint(1, 5), {"last_healthy_revision": rng.randint(0, len(found.revisions))}
        gone = surplus(found, limit, "Rollback", **status)
        trimmed = Release("app", tuple(revision for revision in found.revisions if revision.number not in gone))
        assert len(trimmed.revisions) <= max(limit, 4)
        for goal, failure in ((NEW, None), (NEW, "broken"), (SICK, "broken"), (Remove(), None)):
            assert decide(goal, trimmed, failure, status=status) == decide(goal, found, failure, status=status)


@pytest.mark.parametrize(
    ("choice", "helm", "previous", "on_server"),
    [
        ("Auto", 4, None, True),
        ("Auto", 4, True, True),
        ("Auto", 4, False, False),
        ("Auto", 3, True, False),
        ("Always", 4, False, True),
        ("Never", 4, None, False),
    ],
)
def test_the_apply_method(choice, helm, previous, on_server):
    record = None if previous is None else Record(Versions(), 0, "", (), frozenset(), frozenset(), (), b"", previous)
    assert applies_on_server(spec(helm={"serverSide": choice}), helm, record) is on_server


def test_helm_3_cannot_apply_on_the_server():
    with pytest.raises(ProvisionerError, match=r"spec\.helm\.serverSide .* needs Helm 4"):
        applies_on_server(spec(helm={"serverSide": "Always"}), 3, None)
