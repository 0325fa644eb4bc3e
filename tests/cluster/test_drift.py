"""Objects that are deleted or edited behind our back, and those that a failed revision leaves."""

import json

from tests.support.charts import CLUSTER_ROLE, CONFIG, DEPLOYMENT, SERVICE, VOLUME, chart
from tests.support.controller import HELM_3
from tests.support.faults import deployment
from tests.support.waiting import eventually

SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {word: first-password}\n"


def repairs(bundle):
    return [each["message"] for each in bundle.events() if each["reason"] == "DriftRepaired"]


def edit(bundle, greeting):
    bundle.api.patch("ConfigMap", "settings", bundle.namespace, {"data": {"greeting": greeting}})


def test_deleted_and_edited_objects_return_without_a_revision(api, bundle, either_helm):
    bundle.apply(chart(CONFIG, DEPLOYMENT, SERVICE, SECRET, CLUSTER_ROLE)).wait("Ready")
    uid, flags = bundle.uid("Deployment", "web"), ("-n", bundle.namespace)
    api.delete("Deployment", "web", bundle.namespace)
    eventually(lambda: bundle.uid("Deployment", "web") != uid)
    api.kubectl("scale", "deployment/web", "--replicas=3", *flags)
    api.kubectl("patch", "service/web", "--type=merge", "-p", json.dumps({"spec": {"ports": [{"port": 81}]}}), *flags)
    api.kubectl("label", "clusterrole", bundle.name, "core.rukpak.io/owner-kind-")
    api.patch("Secret", "login", bundle.namespace, {"stringData": {"word": "other-password"}})
    edit(bundle, None)
    said = "\n".join(eventually(lambda: len(found := repairs(bundle)) == 6 and found))
    for words in (
        f"Restored Deployment {bundle.namespace}/web: it was deleted",
        "/spec/replicas was changed from 0 to 3 (last changed by kubectl",
        "/spec/ports/0/port was changed from 80 to 81",
        "/metadata/labels/core.rukpak.io~1owner-kind was removed",
        "/data/word was changed",
    ):
        assert words in said
    assert bundle.greeting() == "hello" and bundle.get("Deployment", "web")["spec"]["replicas"] == 0
    assert bundle.get("Secret", "login")["data"] == {"word": "Zmlyc3QtcGFzc3dvcmQ="}
    assert not any(each in bundle.everything_said(either_helm) for each in ("-password", "b3RoZXIt"))
    assert bundle.revisions() == {1: "deployed"} and len(either_helm.helm_calls(bundle.name)) == 1
    bundle.apply(values="greeting: next").installed(revision=2)
    bundle.delete().gone()
    assert bundle.get("Deployment", "web") is None


def test_report_only_says_so_and_disabled_does_not_look(bundle, controller):
    bundle.apply(chart(CONFIG), drift={"mode": "Report"}).wait("Ready")
    edit(bundle, "mine")
    bundle.wait("Drifted", "True", "DriftDetected", "/data/greeting was changed")
    bundle.apply(drift={"mode": "Disabled"}).wait("Ready")
    assert bundle.greeting() == "mine" and bundle.condition("Drifted") is None
    bundle.apply(drift=None).wait("Ready")
    assert bundle.greeting() == "hello"


def test_ignored_paths_defaults_additions_and_an_autoscalers_replicas_are_not_drift(api, bundle, controller):
    workload = deployment(
        replicas=0, resources={"requests": {"cpu": 0.5}}, env=[{"name": "A", "value": ""}], stdin=False
    )
    two = CONFIG.replace("{greeting", "{other: x, greeting")
    ignore = [{"kind": "ConfigMap", "paths": ["/data/greeting"]}]
    bundle.apply(chart(two, workload, SERVICE, VOLUME), drift={"ignore": ignore}).installed()
    api.kubectl("autoscale", "deployment/web", "--max=5", "-n", bundle.namespace)
    api.kubectl("scale", "deployment/web", "--replicas=2", "-n", bundle.namespace)
    api.kubectl("rollout", "restart", "deployment/web", "-n", bundle.namespace)
    api.patch("ConfigMap", "settings", bundle.namespace, {"data": {"greeting": "mine", "other": "y", "added": "z"}})
    eventually(lambda: repairs(bundle))
    api.kubectl("set", "image", "deployment/web", "main=another", "-n", bundle.namespace)
    [first, second] = eventually(lambda: len(found := repairs(bundle)) >= 2 and found)
    assert "settings: /data/other was changed (" in first and 'to "another" (last changed by kubectl-set)' in second
    assert bundle.get("ConfigMap", "settings")["data"] == {"greeting": "mine", "other": "x", "added": "z"}
    assert bundle.get("Deployment", "web")["spec"]["replicas"] == 2


def test_a_fight_backs_off_and_is_reported(bundle, controller):
    bundle.apply(chart(CONFIG)).wait("Ready")

    def fight():
        edit(bundle, "theirs")
        return bundle.condition("Drifted")

    assert eventually(fight)["reason"] == "DriftContested"
    assert len(repairs(bundle)) == 5 and "spec.drift.ignore" in bundle.condition("Drifted")["message"]
    eventually(lambda: bundle.greeting() == "hello" and bundle.condition("Drifted") is None)


def test_what_a_failed_revision_left_is_pruned_but_a_volume_is_kept_and_reported(bundle, either_helm):
    bundle.apply(chart(SERVICE), helm={"historyLimit": 2}).installed()
    bundle.apply(chart(SERVICE, CONFIG, VOLUME), {"bad": True}).wait("Installed", "False")
    assert bundle.greeting() == "hello"
    bundle.apply(chart(SERVICE)).wait("Installed", "False")  # This pushes that record out of the history.
    bundle.apply(values={"bad": False}).wait("Ready")
    assert bundle.get("ConfigMap", "settings") is None and bundle.get("Service", "web")
    assert "deletionTimestamp" not in bundle.get("PersistentVolumeClaim", "data")["metadata"]
    assert bundle.status()["leftovers"]["kept"] == [f"PersistentVolumeClaim {bundle.namespace}/data"]
    assert {"Pruned", "LeftoversKept"} <= set(bundle.event_reasons())


def test_a_field_that_only_helm_3_lets_pass_does_not_block_repair(api, bundle, process):
    process.ensure(helm=HELM_3)
    bundle.apply(chart(CONFIG + "unknown: 1\n")).wait("Ready")
    edit(bundle, "mine")
    eventually(lambda: bundle.greeting() == "hello")
    api.delete("ConfigMap", "settings", bundle.namespace)
    eventually(lambda: bundle.get("ConfigMap", "settings"))


def test_a_removed_finalizer_returns_though_the_generation_stays(api, bundle, controller):
    guarded = DEPLOYMENT.replace("{name: web}", "{name: web, finalizers: [example.com/guard]}", 1)
    bundle.apply(chart(guarded), interval="1h").wait("Ready")
    api.patch("Deployment", "web", bundle.namespace, {"metadata": {"finalizers": None}})
    eventually(lambda: bundle.get("Deployment", "web")["metadata"].get("finalizers") == ["example.com/guard"])
