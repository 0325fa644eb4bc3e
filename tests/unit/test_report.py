"""From results to the status, and above all to Ready."""

import json
import random
from dataclasses import replace

import pytest

from provisioner.api.bundle_status import BundleStatus, PendingPlan, Rollback
from provisioner.api.readiness import conditions_in
from provisioner.api.redaction import Redactor
from provisioner.api.release import Revision, Versions
from provisioner.notify.decide import State
from provisioner.notify.wording import situation
from provisioner.reconcile import results as found
from provisioner.reconcile.notices import notices
from provisioner.reconcile.report import Subject, next_wake, report

ONE = Versions("app", "1.0.0", "", "v4.2.0", 1)
TWO, THREE = replace(ONE, chart_version="2.0.0", revision=2), replace(ONE, revision=3)
SOURCE = [found.Fetched("the web", "sha256:a", {"type": "http"}), found.Loaded(ONE)]
END = [found.Observed(ONE, "the notes"), found.Completed()]
DEPLOYED, HEALTHY = found.Deployed(ONE), found.Healthy(1, 2)
SICK = found.Unhealthy("pod web crashed\n    its log", is_certain=True, is_overdue=False)
STARTING = found.Unhealthy("0 of 1 pods", is_certain=False, is_overdue=False)
GATE = found.Held("GateNotMet", "the gate is shut", only_if_healthy=True)
ROLLBACK = found.RollbackNoted(Rollback(digest="d", generation=2, failed_revision=2, to_revision=1, cause="broken"))


def performed(verb, versions, cause=None, log="the log"):
    return found.Performed(verb, versions, cause, log, 0, 0.1)


def after(*results, previous=None, generation=1, now=0, secrets=()):
    redactor = Redactor()
    redactor.learn(secrets)
    return report(previous or BundleStatus(), results, Subject("app", generation, redactor), now)


def condition(status, kind):
    row = conditions_in(status).get(kind)
    return row and (row.status, row.reason, row.message)


READY = after(*SOURCE, performed("Install", ONE), DEPLOYED, HEALTHY, *END)


def test_a_whole_healthy_pass_is_ready():
    assert condition(READY, "Ready") == (True, "Ready", "app 1.0.0 is installed and healthy")
    assert not {"Reconciling", "Stalled"} & conditions_in(READY).keys()


def test_a_waiting_plan_does_not_hide_a_failure_of_what_runs():
    planned = found.Planned(PendingPlan(id="a"), "The plan a waits")
    sick = after(*SOURCE, planned, SICK, *END, previous=READY, generation=2)
    assert condition(sick, "Ready") == (
        False,
        "AwaitingApproval",
        "The plan a waits. What runs is unhealthy: pod web crashed",
    )
    well = after(*SOURCE, planned, HEALTHY, *END, previous=sick, generation=2)
    told = [situation("app", 2, status, deleting=False).state for status in (sick, well)]
    assert told == [State.FAILED, State.RECOVERED]


def test_a_plan_goes_with_the_first_pass_that_does_not_wait_for_it():
    waiting = after(*SOURCE, found.Planned(PendingPlan(id="a"), "The plan a waits"), HEALTHY, *END, previous=READY)
    assert waiting.plan and after(*SOURCE, DEPLOYED, HEALTHY, *END, previous=waiting).plan is None


def test_ready_waits_for_the_last_step():
    assert condition(after(*SOURCE, DEPLOYED, HEALTHY, END[0]), "Ready")[0] is None


def test_a_pass_without_news_changes_nothing():
    assert after(*SOURCE, DEPLOYED, HEALTHY, *END, previous=READY, now=9999) == READY


def test_a_status_survives_being_stored():
    assert BundleStatus.of(json.loads(json.dumps({"status": READY.as_json()}))) == READY


def test_the_last_generations_success_does_not_make_a_new_one_ready():
    status = after(found.Fetching("http"), HEALTHY, *END, previous=READY, generation=2)
    assert condition(status, "Ready") == (None, "Unpacking", "Fetching source.http")


def test_a_source_that_goes_down_leaves_an_installed_bundle_ready():
    status = after(found.FetchFailed("404", fetched_before=False), HEALTHY, *END, previous=READY)
    assert (condition(status, "Unpacked")[0], condition(status, "Ready")[0]) == (False, True)


@pytest.mark.parametrize(
    ("results", "reason", "message", "companion"),
    [
        ([found.FetchFailed("404", False)], "UnpackFailed", "404", "Stalled"),
        (
            [found.LoadFailed("no chart"), found.Failed("Upgrade", "no chart")],
            "BundleLoadFailed",
            "no chart",
            "Stalled",
        ),
        ([found.Failed("Upgrade", "denied.", TWO)], "UpgradeFailed", f"denied ({TWO})", "Stalled"),
        ([found.Running("Upgrade", TWO)], "Upgrading", f"Upgrading {TWO}", "Reconciling"),
        (
            [found.Running("Upgrade", TWO, waiting_for="Hook\nlog")],
            "Upgrading",
            f"Hook (Upgrading {TWO})",
            "Reconciling",
        ),
        ([DEPLOYED, STARTING], "Progressing", "0 of 1 pods", "Reconciling"),
        ([DEPLOYED, replace(STARTING, is_overdue=True)], "Unhealthy", "0 of 1 pods", "Stalled"),
        ([DEPLOYED, SICK], "Unhealthy", "pod web crashed", "Stalled"),
        ([DEPLOYED, SICK, GATE], "Unhealthy", "pod web crashed", "Stalled"),
        ([DEPLOYED, HEALTHY, GATE], "GateNotMet", "the gate is shut", "Reconciling"),
        ([DEPLOYED, SICK, replace(GATE, only_if_healthy=False)], "GateNotMet", "the gate is shut", "Reconciling"),
        ([found.Held("Suspended", "stopped"), HEALTHY, GATE], "Suspended", "stopped", None),
        ([DEPLOYED, HEALTHY, found.Aborted("webhook down")], "ReconcileFailed", "webhook down", "Stalled"),
        ([found.Failed("Install", "denied"), found.Aborted("denied too")], "InstallFailed", "denied", "Stalled"),
        ([found.FetchFailed("404", True), found.Removing("a finalizer")], "Uninstalling", "a finalizer", "Reconciling"),
    ],
)
def test_ready_names_the_cause(results, reason, message, companion):
    status = after(*results, found.Completed(), previous=READY, generation=2)
    truth, *words = condition(status, "Ready")
    assert (bool(truth), words) == (False, [reason, message])
    assert {"Reconciling", "Stalled"} & conditions_in(status).keys() == ({companion} if companion else set())


def test_a_retry_leaves_the_failure_in_view_and_shows_its_log():
    status = after(found.Failed("Install", "denied"), found.Running("Install", TWO, is_retry=True, log="trying"))
    assert condition(status, "Ready") == (False, "InstallFailed", "denied")
    assert condition(status, "HelmLog") == (None, "Install", "trying")


def test_health_that_could_not_be_checked_is_unknown():
    assert condition(after(DEPLOYED, found.Aborted("webhook down"), previous=READY), "Healthy")[0] is None


def test_a_revision_is_healthy_only_once_its_tests_have_passed():
    untested = [*SOURCE, DEPLOYED, replace(HEALTHY, awaits_tests=True)]
    for tests, ready in (
        ([], False),
        ([performed("Test", ONE, "exit 1"), found.Failed("Test", "exit 1")], False),
        ([found.Failed("Test", "exit 1"), performed("Test", ONE)], True),
    ):
        status = after(*untested, *tests, *END)
        assert (condition(status, "Ready")[0], status.last_healthy_revision) == (ready, int(ready))


def test_a_rollback_keeps_the_failure_in_view_and_becomes_the_last_healthy_revision():
    results = [ROLLBACK, performed("Rollback", THREE), found.RolledBack(), found.Observed(THREE, ""), found.Completed()]
    status = after(*results, previous=READY, generation=2)
    assert condition(status, "Ready")[:2] == (False, "UpgradeFailed")
    assert condition(status, "Ready")[2].startswith("broken. Rolled back to revision 1;")
    assert (status.last_healthy_revision, status.release.revision) == (3, 3)


def test_a_persons_lock_is_not_called_a_rollback():
    lock = found.Locked("Upgrade", Revision(4, "pending-upgrade", {}, 0, "1"), 300)
    status = after(ROLLBACK, lock, *END, previous=READY, generation=2)
    assert condition(status, "Ready")[2].startswith("Another Helm process holds the release: revision 4")


def test_ready_says_when_there_is_no_way_back():
    message = condition(after(DEPLOYED, SICK, found.RollbackTargetLost(1), *END), "Ready")[2]
    assert message.startswith("pod web crashed; cannot roll back")


def test_notes_stay_masked_when_a_restart_has_lost_the_secret():
    notes = found.Observed(ONE, "log in with open-sesame")
    before = after(DEPLOYED, HEALTHY, notes, secrets=["open-sesame"])
    assert condition(after(notes, previous=before), "ReleaseNotes")[2] == "log in with [redacted]"
    anew = after(performed("Install", ONE), replace(notes, notes="other notes"), previous=before)
    assert condition(anew, "ReleaseNotes")[2] == "other notes"


def test_notes_do_not_grow_when_the_mask_is_itself_a_secret():
    notes, secrets = found.Observed(ONE, "log in with open-sesame"), ["open-sesame", "redacted"]
    first = after(DEPLOYED, HEALTHY, notes, secrets=secrets)
    assert after(DEPLOYED, HEALTHY, notes, previous=first, secrets=secrets) == first


def test_the_history_has_the_last_ten_actions_newest_first():
    status = after(*(performed("Upgrade", replace(ONE, revision=number)) for number in range(1, 13)))
    assert [entry.revision for entry in status.history] == list(range(12, 2, -1))


def test_a_transition_time_moves_only_with_the_truth():
    first = after(DEPLOYED, STARTING, *END, previous=READY, now=60)
    second = after(DEPLOYED, SICK, *END, previous=first, now=120)
    times = {row.type: row.last_transition_time[-6:-1] for row in second.conditions}
    assert (times["Installed"], times["Ready"], times["Stalled"]) == ("00:00", "01:00", "02:00")


def test_only_a_change_of_ready_or_of_drift_is_announced():
    sick = after(DEPLOYED, SICK, *END, previous=READY)
    drift = found.DriftChecked((found.Problem("DriftDetected", "edited"),))
    drifted = after(DEPLOYED, drift, replace(SICK, diagnosis="other words"), *END, previous=sick)
    assert [(notice.reason, notice.warning) for notice in notices(READY, sick)] == [("Unhealthy", True)]
    assert [notice.reason for notice in notices(sick, drifted)] == ["DriftDetected"]
    assert notices(drifted, drifted) == []


def test_the_earliest_wake_up_wins():
    assert next_wake([found.Result(again_in=600), HEALTHY, replace(SICK, again_in=0)]) == 0


def test_no_mix_of_results_shows_a_secret_or_is_ready_without_health():
    word, rng = "open-sesame", random.Random(1)
    pool = [
        *SOURCE,
        *END,
        DEPLOYED,
        HEALTHY,
        ROLLBACK,
        found.RolledBack(),
        found.Held("GateNotMet", word),
        found.FetchFailed(word, False),
        found.LoadFailed(word),
        found.Observed(ONE, word),
        found.Unhealthy(word, True, True),
        found.DriftChecked((found.Problem("RepairFailed", word),)),
        found.Aborted(word),
    ]
    for verb in ("Install", "Upgrade", "Rollback", "Test", "Uninstall"):
        pool += [
            found.Running(verb, ONE, False, word, word),
            performed(verb, ONE, word, word),
            found.Failed(verb, word),
        ]
    for _ in range(3000):
        results = rng.choices(pool, k=rng.randint(1, 8))
        status = after(*results, previous=READY, generation=2, secrets=[word])
        assert word not in json.dumps(status.as_json()), results
        if condition(status, "Ready")[0]:
            assert all(needed in results for needed in (DEPLOYED, HEALTHY, END[1])), results
