"""Which revision a user's rollback goes to, and what the planner does about it."""

import pytest

from provisioner.api import hold
from provisioner.api.bundle_status import BundleStatus, HistoryEntry, Hold, StoredCondition
from provisioner.api.errors import ProvisionerError
from provisioner.api.names import OWNER_NAME
from provisioner.api.plan import Action
from provisioner.api.planner import GoBack, surplus_revisions
from provisioner.api.release import DIGEST, RESTORES, REVISION, Release, Revision
from tests.unit.test_planner import decide, spec

UPGRADE_FAILED = StoredCondition(
    type="Installed", status="False", reason="UpgradeFailed", message="", last_transition_time=""
)


def past(story, **status):
    """A word for each revision: good, sick, failed, byhand, foreign, trimmed, or the number that it restores."""
    words, revisions, entries = story.split(), [], []
    deployed = max((number for number, word in enumerate(words, 1) if word != "failed"), default=0)
    for number, word in enumerate(words, 1):
        labels = {OWNER_NAME: "app", REVISION: str(number - (word == "byhand")), DIGEST: str(number)}
        if word.isdigit():
            labels |= {DIGEST: word, RESTORES: f"{number}.{word}"}
        state = "failed" if word == "failed" else "deployed" if number == deployed else "superseded"
        if word != "trimmed":
            revisions.append(Revision(number, state, {} if word == "foreign" else labels, 1000, "1"))
        if word not in ("byhand", "foreign"):
            result, health = "Failed" if word == "failed" else "Succeeded", "NeverHealthy" if word == "sick" else None
            entries.insert(0, HistoryEntry(action="Upgrade", revision=number, result=result, health=health))
    return Release("app", tuple(revisions)), BundleStatus(history=entries, **status)


@pytest.mark.parametrize(
    ("story", "target"),
    [
        ("good good good", 2),
        ("good good failed failed", 2),
        ("good failed good", 1),
        ("good sick sick", 1),
        ("good sick failed", 1),
        ("sick failed", 1),
        ("good good good 2", 1),
        ("good good 1 good", 3),
        ("good good 1 good good 4", 3),
        ("good good byhand good", 2),
        ("foreign good", 1),
    ],
)
def test_the_default_is_the_last_good_revision_before_what_runs(story, target):
    assert hold.choose(0, *past(story)) == target


def test_after_an_upgrade_that_made_no_revision_the_first_rollback_stays_and_the_second_goes_back():
    assert hold.choose(0, *past("good good", conditions=[UPGRADE_FAILED])) == 2
    assert hold.choose(0, *past("good good", hold=Hold(to_revision=2, from_revision=2))) == 1


@pytest.mark.parametrize(
    ("story", "wanted", "saying"),
    [
        ("good", 0, "nothing to go back to"),
        ("good good 1", 0, "nothing to go back to"),
        ("sick good", 0, r"(?s)nothing to go back to.*\n  1: .*never healthy"),
        ("failed", 1, "has not deployed anything"),
        ("foreign foreign", 1, "has not deployed anything"),
        ("good failed good", 2, r"2 was never deployed.*\n  3: .*deployed now\n  1"),
        ("trimmed good", 1, "no longer kept"),
        ("good good", 7, "There is no revision 7"),
    ],
)
def test_a_refusal_names_what_would_do(story, wanted, saying):
    with pytest.raises(ProvisionerError, match=saying):
        hold.choose(wanted, *past(story))


@pytest.mark.parametrize(
    "text", ["", "3", "[]", "{}", '{"time": "", "revision": "x"}', '{"time": 1, "revision": 1e999}']
)
def test_an_annotation_that_is_no_request_is_refused(text):
    with pytest.raises(ProvisionerError, match="kubectl bundle rollback"):
        hold.Request.from_text(text)


@pytest.mark.parametrize(
    ("story", "fields", "action"),
    [
        ("good good", {}, Action.ROLLBACK),
        ("good good", {"suspend": True}, Action.ROLLBACK),
        ("good good failed", {}, Action.ROLLBACK),
        ("good good failed", {"suspend": True, "generation": 2}, Action.NONE),
        ("good good 1", {}, Action.NONE),
        ("good good 1 byhand", {}, Action.ROLLBACK),
        ("good good 1 byhand", {"suspend": True}, Action.NONE),
    ],
)
def test_the_release_follows_the_hold(story, fields, action):
    goal = GoBack(Hold(to_revision=1, from_revision=2, generation=1))
    assert decide(goal, past(story)[0], **fields).action is action


def test_the_held_revision_is_not_trimmed():
    release, status = past("good good failed failed", hold=Hold(to_revision=1, from_revision=2))
    assert [revision.number for revision in surplus_revisions(release, spec(helm={"historyLimit": 1}), status)] == [3]


def test_only_suspend_is_no_change_of_the_spec():
    assert hold.spec_digest(spec()) == hold.spec_digest(spec(suspend=True)) != hold.spec_digest(spec(timeout="1s"))
