"""What each field of the spec does, and what the status keeps."""

import json

import pytest

from tests.support import charts
from tests.support.bundles import http
from tests.support.charts import CONFIG, DEPLOYMENT, SERVICE, chart, hook, marker
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("controller")


def test_new_content_under_the_same_version_upgrades_once(bundle, web):
    bundle.apply(chart(CONFIG), interval="1s").installed()
    web.serve(bundle.path, charts.tgz(chart(CONFIG.replace("hello", "changed"))))
    bundle.installed(revision=2)
    looks = len(web.hits(bundle.path))
    eventually(lambda: len(web.hits(bundle.path)) >= looks + 2)
    assert bundle.greeting() == "changed"
    assert max(bundle.revisions()) == 2
    assert "If-None-Match" in web.hits(bundle.path)[-1]


def test_an_unchanged_bundle_costs_no_process_and_no_write(api, bundle, web, controller):
    bundle.apply(chart(CONFIG, DEPLOYMENT, notes="the notes"), interval="1s").wait("Ready")
    eventually(lambda: "Ready" in bundle.event_reasons())

    def idle_reconciles():
        looks = len(web.hits(bundle.path))
        eventually(lambda: len(web.hits(bundle.path)) >= looks + 3)

    def traces():
        writes = [each for each in api.controller_writes() if bundle.name in each or "/events" in each]
        return bundle.body(), bundle.revisions(), controller.helm_calls(), writes

    idle_reconciles()
    before = traces()
    assert any("/status" in each for each in before[3]), "the audit log sees the controller"
    idle_reconciles()
    controller.restart()
    idle_reconciles()
    assert traces() == before
    assert bundle.wait("ReleaseNotes") == "the notes"
    bundle.wait("HelmLog", saying="Created resource")


def test_a_change_that_helm_does_not_see_makes_no_revision(bundle):
    bundle.apply(chart(CONFIG, notes="the notes")).wait("Ready")
    before = bundle.status()["conditions"]
    bundle.apply(timeout="9m").wait("Ready")
    assert bundle.status()["conditions"] == [{**each, "observedGeneration": 2} for each in before]
    assert bundle.revisions() == {1: "deployed"}


def test_suspend_holds_changes_until_it_is_lifted(bundle):
    bundle.apply(chart(CONFIG)).installed()
    bundle.apply(values="greeting: later", suspend=True).wait("Ready", "False", "Suspended")
    assert bundle.greeting() == "hello"
    bundle.apply(suspend=False).installed(revision=2)
    assert bundle.greeting() == "later"


def test_hide_notes(bundle):
    bundle.apply(chart(CONFIG, notes="private words"), hideNotes=True).installed()
    bundle.wait("ReleaseNotes", "False", "Hidden")
    assert "private words" not in json.dumps(bundle.status())
    assert bundle.apply(hideNotes=False).wait("ReleaseNotes") == "private words"
    bundle.apply(chart(CONFIG)).wait("ReleaseNotes", "False", "NoNotes")


def test_long_notes_are_cut_between_characters(bundle):
    notes = "é🎉漢" * 12_000
    message = bundle.apply(chart(CONFIG, notes=notes)).wait("ReleaseNotes")
    head, _, mark = message.partition(" [cut")
    assert 32_700 < len(message.encode()) <= 32_768
    assert notes.startswith(head) and mark


def test_orphan_keeps_everything_and_a_new_bundle_takes_it_back(bundle):
    bundle.apply(chart(CONFIG, marker("pre-delete")), deletionPolicy="Orphan").installed()
    uid = bundle.uid("ConfigMap", "settings")
    bundle.delete().gone()
    assert bundle.revisions() == {1: "deployed"}
    assert bundle.get("ConfigMap", "pre-delete") is None
    bundle.apply().installed(revision=1)
    assert bundle.uid("ConfigMap", "settings") == uid


def test_create_namespace_and_keep_it(api, new_bundle):
    bundle = new_bundle(make_namespace=False)
    bundle.apply(chart(CONFIG), createNamespace=True).installed()
    bundle.delete().gone()
    assert api.get("Namespace", bundle.namespace)["status"]["phase"] == "Active"


def test_disable_hooks(bundle):
    bundle.apply(chart(CONFIG, hook("pre-install,pre-delete")), helm={"disableHooks": True}).installed()
    bundle.delete().gone()
    assert bundle.get("Pod", "hook") is None


def test_history_limit_also_bounds_the_retries_of_a_failed_install(bundle):
    bundle.apply(chart(SERVICE), "bad: true", helm={"historyLimit": 2})
    eventually(lambda: bundle.revisions() == {2: "failed", 3: "failed"})
    bundle.apply(values="a: 1").installed()
    bundle.apply(values="a: 2").installed()
    assert len(bundle.revisions()) == 2


def test_helm_wait_fails_at_the_timeout(bundle):
    bundle.apply(chart(DEPLOYMENT), "replicas: 1", helm={"wait": True}, timeout="3s")
    bundle.wait("Installed", "False", "InstallFailed", ["Deployment", "web"])
    assert bundle.get("Deployment", "web")


def test_health_follows_the_workload_and_turns_unhealthy_at_the_timeout(api, bundle):
    bundle.apply(chart(DEPLOYMENT), "replicas: 1").installed()
    bundle.wait("Healthy", "False", saying=f"Deployment {bundle.namespace}/web")
    bundle.apply(timeout="2s").wait("Ready", "False", "Unhealthy", "web")

    [pod] = eventually(lambda: api.list("Pod", bundle.namespace))
    ready = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}
    api.patch("Pod", pod["metadata"]["name"], bundle.namespace, ready, "status")
    bundle.wait("Ready")
    assert bundle.revisions() == {1: "deployed"}
    assert bundle.condition("Reconciling") is None


def test_another_class_is_left_untouched(new_bundle):
    other, ours = new_bundle(), new_bundle()
    other.apply(chart(CONFIG), provisionerClassName="example-com-other", config={"anything": 1})
    ours.apply(chart(CONFIG)).installed()
    assert "status" not in other.body()
    assert "finalizers" not in other.body()["metadata"]


def test_values_in_the_wrong_place_get_a_warning(bundle):
    bundle.apply(chart(CONFIG), config={"greeting": "hi"}).installed()
    eventually(lambda: any("spec.config.greeting has no effect" in each["message"] for each in bundle.events()))


def test_a_manifest_from_rukpaks_go_client(api, bundle):
    bundle.define(chart(CONFIG))
    manifest = bundle.manifest()
    manifest["spec"] |= {"config": None, "source": http(bundle.web.url + bundle.path, secret={})}
    manifest["metadata"]["creationTimestamp"], manifest["status"] = None, {}
    api.kubectl("create", "-f", "-", stdin=json.dumps(manifest))
    bundle.installed()


def test_values_mean_what_they_mean_to_helm(api, bundle, tmp_path):
    files = chart(CONFIG.replace('.Values.greeting | default "hello"', "toJson .Values"))
    files["values.yaml"] = "kept: 1\ndropped: 2\nlist: [1, 2]\n"
    folder = charts.write(files, tmp_path / "chart")
    bundle.define(files)
    for text in [
        "a: 1\r\nb: |\r\n  two\r\n  lines\r\n",
        "\ufeffa: bom\n",
        "# comments only\n",
        "---\na: leading dashes\n",
        "a: 🎉\n",
        "a: on\nb: 010\nc: 1e3\nd: 2001-01-01\ndropped: null\nlist: [3]\n",
    ]:
        (tmp_path / "values.yaml").write_bytes(text.encode())
        rendered = api.helm("template", folder, "-f", tmp_path / "values.yaml")
        bundle.apply(values=text).installed()
        assert json.dumps(bundle.greeting(), ensure_ascii=False) in rendered, text

    values = {"a": "🎉\u00a0\\U0001", "b": "on", "c": 10_000_000, "list": []}
    bundle.apply(values=values).installed()
    assert json.loads(bundle.greeting()) == {"kept": 1, "dropped": 2, **values}


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"source": {"type": "http"}}, "set source.http when source.type is http"),
        ({"source": {"type": "configMaps", "configMaps": []}}, "list at least one ConfigMap"),
        ({"source": {**http("http://a/b"), "builtin": {"name": "x"}}}, "set source.builtin when"),
        ({"source": http("file:///chart.tgz")}, "starts with https:// or http://"),
        ({"source": {"type": "configMaps", "configMaps": [{"configMap": {"name": "a"}, "path": "a/../.."}]}}, "no .."),
        ({"timeout": "5"}, "such as 90s, 5m or 1h30m"),
        ({"interval": "0s"}, "at least 1s"),
        ({"deletionPolicy": "Keep"}, '"Delete", "Orphan"'),
        ({"installNamespace": "other"}, "installNamespace is immutable"),
        ({"provisionerClassName": "other"}, "provisionerClassName is immutable"),
    ],
)
def test_the_crd_refuses_mistakes_at_apply(bundle, change, advice):
    bundle.apply(chart(CONFIG), suspend=True)
    with pytest.raises(AssertionError) as refusal:
        bundle.apply(**change)
    assert advice in str(refusal.value).replace('\\"', '"')


def test_the_longest_name_works_and_a_longer_one_is_refused(new_bundle):
    new_bundle("n" * 52).apply(chart(CONFIG)).installed()
    with pytest.raises(AssertionError, match="at most 52 characters"):
        new_bundle("n" * 53).apply(chart(CONFIG))
