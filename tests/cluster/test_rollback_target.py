"""The revision that `onFailure: Rollback` returns to, when people and later specs add revisions of their own."""

import json
import subprocess

import pytest

from tests.support import charts
from tests.support.charts import CONFIG, DEPLOYMENT, SERVICE, chart, hook
from tests.support.waiting import eventually

HISTORY_LIMIT = 5  # The default.


@pytest.fixture
def rolled_back(bundle, controller):
    """Revision 1 was healthy, 2 failed, and 3 is the rollback."""
    bundle.apply(chart(CONFIG, SERVICE), onFailure="Rollback", timeout="1h").wait("Ready")
    bundle.apply(values={"bad": True}).wait("Ready", "False", "UpgradeFailed", "Rolled back to revision 1")
    return bundle


def assert_rolled_back_again(bundle):
    """Revision 4 is a person's upgrade."""

    def check():
        assert bundle.status().get("release", {}).get("revision") == 5, bundle.condition("Ready")["message"]
        return True

    eventually(check, timeout=30)
    bundle.wait("Ready", "False", "UpgradeFailed", "Rolled back to revision 1")
    latest = json.loads(bundle.helm("history", bundle.name, "-o", "json"))[-1]
    assert (latest["revision"], latest["description"], bundle.greeting()) == (5, "Rollback to 1", "hello")
    assert [entry["revision"] for entry in bundle.status()["history"] if entry["action"] == "Rollback"] == [5, 3]


def test_a_persons_running_upgrade_is_waited_for_and_then_undone(api, rolled_back, controller, tmp_path):
    bundle, calls = rolled_back, controller.helm_calls(rolled_back.name)
    folder = charts.write(chart(CONFIG, SERVICE, hook("pre-upgrade")), tmp_path)
    command = api.helm_command("upgrade", bundle.name, folder, "-n", bundle.namespace, "--set=greeting=theirs")
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as person:
        try:
            bundle.running_hook()
            eventually(lambda: bundle.condition("Installed")["status"] == "Unknown" or 5 in bundle.revisions())
            assert controller.helm_calls(bundle.name) == calls
            bundle.wait("Installed", "Unknown", saying="Another Helm process holds the release")
            assert bundle.revisions()[4] == "pending-upgrade"
            bundle.end_hook()
            assert person.wait(60) == 0
        finally:
            person.kill()
    assert_rolled_back_again(bundle)


def test_a_persons_finished_upgrade_is_not_taken_for_our_rollback(rolled_back, controller, tmp_path):
    controller.stop()
    folder = charts.write(chart(CONFIG, SERVICE), tmp_path)
    rolled_back.helm("upgrade", rolled_back.name, folder, "--set=greeting=theirs")
    controller.restart()
    assert_rolled_back_again(rolled_back)


def test_the_last_healthy_revision_outlives_five_bad_specs(bundle, either_helm):
    bundle.apply(chart(DEPLOYMENT), onFailure="Rollback", timeout="1h").wait("Ready")
    for replicas in range(1, 6):  # No pod gets ready without a node.
        bundle.apply(values={"replicas": replicas}).installed(revision=replicas + 1)
    eventually(lambda: len(bundle.revisions()) <= HISTORY_LIMIT)
    assert 1 in bundle.revisions()

    bundle.apply(timeout="5s").wait("Ready", "False", "UpgradeFailed", "Rolled back to revision 1")
    assert bundle.get("Deployment", "web")["spec"]["replicas"] == 0
    eventually(lambda: len(bundle.revisions()) <= HISTORY_LIMIT)


def test_a_deleted_target_is_reported(api, bundle, controller):
    bundle.apply(chart(DEPLOYMENT), onFailure="Rollback", timeout="1h").wait("Ready")
    bundle.apply(values={"replicas": 1}).installed(revision=2)
    api.delete("Secret", f"sh.helm.release.v1.{bundle.name}.v1", bundle.namespace)
    bundle.apply(timeout="2s").wait("Ready", "False", saying="cannot roll back", timeout=30)
    assert bundle.revisions() == {2: "deployed"}
