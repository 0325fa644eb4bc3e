"""`kubectl bundle rollback`, and the hold that follows it."""

import json

import pytest

from provisioner.api.names import ROLLBACK
from provisioner.cluster.client import MERGE_PATCH
from tests.support.charts import CONFIG, DEPLOYMENT, SERVICE, VOLUME, chart
from tests.support.git import GitWeb, Repository, source
from tests.support.plugin import Plugin
from tests.support.waiting import eventually


@pytest.fixture
def plugin(api):
    return Plugin(api.sandbox)


def deploy(bundle, *greetings, **spec):
    for greeting in greetings:
        bundle.apply(chart(CONFIG, SERVICE), {"greeting": greeting}, **spec).wait("Ready")
    return bundle


def greeting(word, version):
    return chart(CONFIG, version=version, files={"values.yaml": f"greeting: {word}\n"})


@pytest.mark.slow
def test_the_hold_outlasts_everything_but_a_resume(api, bundle, controller, plugin, tmp_path):
    repository = Repository(tmp_path / "app")
    with GitWeb(tmp_path) as server:
        first = repository.commit(greeting("one", "1.0.0"))
        bundle.apply(source=source(server.publish(repository)), interval="1s").wait("Ready")
        repository.commit(greeting("two", "2.0.0"))
        bundle.wait("Ready", saying="2.0.0")
        server.down = True
        assert f"held at revision 1 (chart app 1.0.0, commit {first[:12]}" in plugin("rollback", bundle.name).stdout
        assert (bundle.greeting(), bundle.body()["metadata"]["generation"]) == ("one", 1)

        server.down = False
        third = repository.commit(greeting("three", "3.0.0"))
        controller.stop()
        api.request("PATCH", api.path("BundleDeployment", bundle.name) + "/status", {"status": None}, MERGE_PATCH)
        assert not bundle.status()
        controller.restart()
        bundle.apply().wait("Unpacked", saying=third[:12])
        assert "stays held" in plugin("retry", bundle.name).stderr
        eventually(lambda: bundle.status().get("lastRetry"))
        api.delete("ConfigMap", "settings", bundle.namespace)
        eventually(lambda: bundle.get("ConfigMap", "settings"))
        assert (bundle.greeting(), max(bundle.revisions())) == ("one", 3)
        bundle.wait("Healthy")
        assert f"{bundle.name}: Held (RolledBack)" in plugin("status", bundle.name, "--watch", code=3).stdout
        assert "held at revision 1" in plugin("status", bundle.name, "--revision", third, code=1).stdout

        plugin("resume", bundle.name)
        plugin("status", bundle.name, "--watch")
        assert bundle.greeting() == "three"
        assert "hold" not in bundle.status()


@pytest.mark.slow
def test_each_rollback_goes_further_back_until_the_spec_changes(bundle, either_helm, plugin):
    deploy(bundle, "one", "two", "three", helm={"historyLimit": 4})
    plugin("rollback", bundle.name)
    assert bundle.greeting() == "two"
    assert json.loads(plugin("rollback", bundle.name, "-o", "json").stdout)["toRevision"] == 1
    assert (bundle.greeting(), list(bundle.revisions())) == ("one", [1, 3, 4, 5])

    refusal = plugin("rollback", bundle.name, 2, code=2).stderr
    assert "Revision 2 is no longer kept" in refusal and "4: app 1.0.0" in refusal
    bundle.wait("Ready", "False", "RolledBack", "held at revision 1")
    assert (max(bundle.revisions()), bundle.status()["history"][0]["trigger"]) == (
        5,
        "requested rollback to revision 1",
    )
    assert deploy(bundle, "four").greeting() == "four"


def test_a_failed_upgrade_is_undone_and_its_data_kept(bundle, controller, plugin):
    deploy(bundle, "one", "two").apply(chart(CONFIG, SERVICE, VOLUME), {"greeting": "three", "bad": True})
    bundle.wait("Ready", "False", "UpgradeFailed")
    assert bundle.greeting() == "three"
    assert "held at revision 2" in plugin("rollback", bundle.name).stdout
    assert bundle.greeting() == "two"
    assert "deletionTimestamp" not in bundle.get("PersistentVolumeClaim", "data")["metadata"]


def test_a_suspended_bundle_goes_back_and_its_dependent_waits(new_bundle, bundle, controller, plugin):
    deploy(bundle, "one", "two").apply(suspend=True).wait("Ready", "False", "Suspended")
    plugin("rollback", bundle.name)
    assert bundle.greeting() == "one"
    bundle.apply(suspend=None).wait("Ready", "False", "RolledBack")
    dependent = new_bundle().apply(chart(CONFIG), dependsOn=[{"name": bundle.name}])
    dependent.wait("Ready", "False", "DependencyNotReady", "held at revision 1")


def test_a_held_revision_that_is_unhealthy_fails_and_stays(bundle, controller, plugin):
    bundle.apply(chart(DEPLOYMENT), {"replicas": 1}).installed(revision=1)  # No pod gets ready without a node.
    bundle.apply(values={"replicas": 0}, onFailure="Rollback", timeout="3s").wait("Ready")
    report = plugin("rollback", bundle.name, 1, code=1).stdout
    assert "Failed (Unhealthy)" in report and "held at revision 1" in report
    assert max(bundle.revisions()) == 3


def test_a_rollback_that_the_server_refuses_says_what_it_changed(bundle, controller, plugin):
    bundle.apply(chart(CONFIG, DEPLOYMENT)).wait("Ready")
    relabelled, recreate = DEPLOYMENT.replace("app: web", "app: shop"), {"recreate": [{"kind": "Deployment"}]}
    bundle.apply(chart(CONFIG, relabelled), {"greeting": "two"}, helm=recreate).wait("Ready")
    bundle.apply(helm=None).wait("Ready")
    report = plugin("rollback", bundle.name, code=1).stdout
    assert "Failed (RollbackFailed)" in report and "is immutable" in report and "Changed: ConfigMap" in report


def test_a_request_that_no_controller_answers_is_withdrawn(bundle, controller, plugin):
    deploy(bundle, "one")
    assert "nothing to go back to" in plugin("rollback", bundle.name, code=2).stderr
    bundle.wait("Ready")
    controller.stop()
    assert "No controller has answered" in plugin("rollback", bundle.name, "--timeout=1s", code=2).stderr
    assert ROLLBACK not in bundle.body()["metadata"].get("annotations", {})
