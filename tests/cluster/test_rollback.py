"""`onFailure: Rollback`, and the retry annotation."""

from tests.support.charts import CONFIG, DEPLOYMENT, SERVICE, VOLUME, chart, hook
from tests.support.waiting import eventually


def actions(bundle):
    return [f"{each['action']} {each['result']}" for each in reversed(bundle.status()["history"])]


def test_a_failed_upgrade_is_rolled_back_once_and_keeps_a_new_volume(api, bundle, either_helm):
    bundle.apply(chart(CONFIG, SERVICE), onFailure="Rollback").wait("Ready")
    bundle.apply(chart(CONFIG, SERVICE, VOLUME), {"bad": True, "greeting": "new"})
    bundle.wait("Ready", "False", "UpgradeFailed", ["99999", "Rolled back to revision 1"])
    bundle.wait("HelmLog", reason="Rollback")
    assert bundle.greeting() == "hello" and bundle.status()["release"]["revision"] == 3
    assert "deletionTimestamp" not in bundle.get("PersistentVolumeClaim", "data")["metadata"]

    either_helm.restart()
    api.kubectl("annotate", "bd", bundle.name, "core.rukpak.io/retry=1")
    eventually(lambda: bundle.status()["release"]["revision"] == 5)
    assert actions(bundle) == ["Install Succeeded", *["Upgrade Failed", "Rollback Succeeded"] * 2]
    assert bundle.status()["lastRetry"] == "1"
    bundle.apply(values={"greeting": "good"}).installed(revision=6)
    assert "rollback" not in bundle.status()


def test_an_upgrade_that_does_not_become_healthy_is_rolled_back(bundle, controller):
    bundle.apply(chart(DEPLOYMENT), onFailure="Rollback", timeout="4s", interval="1s").wait("Ready")
    bundle.apply(values={"replicas": 1})
    bundle.wait("Ready", "False", "UpgradeFailed", ["no nodes available", "Rolled back to revision 1"])
    assert bundle.get("Deployment", "web")["spec"]["replicas"] == 0
    looks = len(bundle.web.hits(bundle.path))
    eventually(lambda: len(bundle.web.hits(bundle.path)) >= looks + 3)
    assert actions(bundle) == ["Install Succeeded", "Upgrade Succeeded", "Rollback Succeeded"]


def test_a_rollback_that_a_crash_interrupted_is_finished(bundle, controller):
    bundle.apply(chart(CONFIG, SERVICE, hook("pre-rollback")), onFailure="Rollback", timeout="1h").wait("Ready")
    first = bundle.apply(values={"bad": True}).running_hook()
    controller.kill()
    controller.restart()
    bundle.end_hook(other_than=first)
    bundle.wait("Ready", "False", saying="Rolled back to revision 1")
    assert actions(bundle) == ["Install Succeeded", "Upgrade Failed", "Rollback Succeeded"]


def test_a_failed_install_is_retried_and_not_removed(bundle, controller):
    bundle.apply(chart(VOLUME, SERVICE), {"bad": True}, onFailure="Rollback").wait("Ready", "False", "InstallFailed")
    volume = bundle.uid("PersistentVolumeClaim", "data")
    eventually(lambda: bundle.status()["history"][0].get("attempts"))
    assert actions(bundle) == ["Install Failed"]
    assert bundle.uid("PersistentVolumeClaim", "data") == volume
