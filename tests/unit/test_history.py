"""What `status.history` makes of the results of several passes."""

from dataclasses import replace

from provisioner.reconcile import results as found
from tests.unit.test_report import END, ONE, ROLLBACK, SICK, STARTING, TWO, after, performed

RETRY = found.Triggered("retry", is_retry=True)


def commit(letter):
    resolved = {"type": "git", "git": {"ref": {"commit": letter * 40}}, "digest": f"sha256:{letter}"}
    return found.Fetched("git", resolved["digest"], resolved)


def upgrade(previous, versions, why, *health, cause=None, letter="b"):
    deployed = [] if cause else [found.Deployed(versions), *health, found.Observed(versions, "")]
    trigger = why if isinstance(why, found.Triggered) else found.Triggered(why)
    return after(commit(letter), trigger, performed("Upgrade", versions, cause), *deployed, previous=previous)


def summary(status, *fields):
    return [tuple(getattr(entry, field) for field in fields) for entry in status.history]


FIRST = after(
    commit("a"),
    found.Triggered("first install"),
    performed("Install", ONE),
    found.Deployed(ONE),
    found.Healthy(1, 1),
    *END,
)


def test_an_entry_has_its_trigger_its_commit_and_its_health():
    status = upgrade(FIRST, TWO, "new commit", SICK)
    assert summary(status, "trigger", "source", "health", "health_message") == [
        ("new commit", "commit bbbbbbbbbbbb", "NeverHealthy", "pod web crashed"),
        ("first install", "commit aaaaaaaaaaaa", "Healthy", ""),
    ]


def test_a_revision_that_is_replaced_while_it_starts_never_got_healthy():
    starting = upgrade(FIRST, TWO, "new commit", STARTING)
    assert starting.history[0].health == "Progressing"
    replaced = upgrade(starting, replace(TWO, revision=3), "new commit", STARTING)
    assert summary(replaced, "health") == [("Progressing",), ("NeverHealthy",), ("Healthy",)]


def test_a_revision_that_fails_later_is_told_from_one_that_never_worked():
    sick = after(SICK, *END, previous=FIRST)
    assert summary(sick, "health", "health_message") == [("Degraded", "pod web crashed")]
    assert after(found.Healthy(1, 1), *END, previous=sick).history == FIRST.history


def test_a_persons_revision_says_nothing_of_ours():
    assert after(found.Deployed(TWO), SICK, previous=FIRST).history == FIRST.history


def test_failed_retries_fold_and_keep_the_first_trigger():
    status = upgrade(FIRST, TWO, "Secret db changed", cause="refused")
    for number in range(3, 30):
        status = upgrade(status, replace(TWO, revision=number), RETRY, cause=f"refused in {number}")
    assert summary(status, "trigger", "attempts", "revision", "message") == [
        ("Secret db changed", 28, 29, "refused in 29"),
        ("first install", 1, 1, ""),
    ]
    assert status.history[0].first_time


def test_a_failure_of_new_content_and_the_success_of_a_retry_are_entries_of_their_own():
    status = upgrade(upgrade(FIRST, TWO, "new commit", cause="no"), TWO, "new commit", cause="no", letter="c")
    status = upgrade(status, TWO, RETRY, found.Healthy(2, 1), letter="c")
    assert summary(status, "result", "attempts")[:3] == [("Succeeded", 1), ("Failed", 1), ("Failed", 1)]


def test_a_rollback_names_the_failed_revision_and_the_commit_that_it_went_back_to():
    status = after(ROLLBACK, performed("Rollback", replace(ONE, revision=3)), previous=upgrade(FIRST, TWO, "new", SICK))
    assert summary(status, "trigger", "source")[0] == ("revision 2 failed", "commit aaaaaaaaaaaa")


def test_the_cause_of_bad_health_is_redacted():
    sick = found.Unhealthy("cannot log in with open-sesame", is_certain=True, is_overdue=False)
    assert "sesame" not in after(sick, previous=FIRST, secrets=["open-sesame"]).history[0].health_message
