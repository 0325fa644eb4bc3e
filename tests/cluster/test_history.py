"""`status.history` says what triggered each action, which content it had, and whether it got healthy."""

import pytest

from tests.support.charts import CONFIG, DEPLOYMENT, chart
from tests.support.git import GitWeb, Repository, source
from tests.support.waiting import eventually

FAILS = '{{ if .Values.broken }}{{ fail "broken on purpose" }}{{ end }}'


def provide(bundle, text):
    metadata = {"name": bundle.name, "namespace": "rukpak-system"}
    bundle.api.apply({"kind": "Secret", "metadata": metadata, "stringData": {"values.yaml": text}})


def latest(bundle, **expected):
    def check():
        entry = bundle.status().get("history", [{}])[0]
        assert {key: entry.get(key) for key in expected} == expected
        return entry

    return eventually(check)


@pytest.mark.slow
def test_each_entry_has_its_trigger_its_commit_and_its_health(bundle, controller, tmp_path):
    repo = Repository(tmp_path / "repo")
    first = repo.commit(chart(CONFIG, DEPLOYMENT, FAILS))
    provide(bundle, "greeting: one")
    with GitWeb(tmp_path) as server:
        config = {"valuesFrom": [{"secret": {"name": bundle.name}}]}
        bundle.apply(source=source(server.publish(repo), branch="main"), config=config, interval="1s", timeout="2s")
        latest(bundle, revision=1, trigger="first install", source=f"commit {first[:12]}", health="Healthy")

        second = repo.commit({"values.yaml": "replicas: 1\n"})  # There is no node to run it.
        entry = latest(bundle, revision=2, trigger="new commit", source=f"commit {second[:12]}", health="NeverHealthy")
        assert entry["result"] == "Succeeded" and "Deployment" in entry["healthMessage"]

        bundle.apply(values={"replicas": 0})
        latest(bundle, revision=3, trigger="spec.config.values changed", health="Healthy")

        bundle.apply(hideNotes=True).wait("Ready")  # A change of the spec that is no trigger.
        provide(bundle, "greeting: two")
        latest(bundle, revision=4, trigger=f"Secret {bundle.name} changed", health="Healthy")

        bundle.helm("rollback", bundle.name, "3")
        latest(bundle, revision=6, trigger="someone else ran Helm", health="Healthy")

        controller.stop()
        provide(bundle, "greeting: three")
        controller.restart()
        latest(bundle, revision=7, trigger=f"Secret {bundle.name} changed")


def test_retries_fold_into_one_entry_even_across_a_restart(bundle, controller):
    bundle.apply(chart(CONFIG, FAILS)).wait("Ready")
    bundle.apply(values={"broken": True})
    eventually(lambda: bundle.status()["history"][0].get("attempts", 1) >= 2)
    controller.stop()
    attempts = bundle.status()["history"][0]["attempts"]
    controller.restart()
    eventually(lambda: bundle.status()["history"][0].get("attempts", 1) > attempts)
    assert [(entry["result"], entry["trigger"]) for entry in bundle.status()["history"]] == [
        ("Failed", "spec.config.values changed"),
        ("Succeeded", "first install"),
    ]
