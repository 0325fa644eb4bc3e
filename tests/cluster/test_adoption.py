"""Clashes, and taking over in place."""

import json

import yaml

from tests.support import charts
from tests.support.charts import CONFIG, DEPLOYMENT, SERVICE, VOLUME, chart, hook, tgz
from tests.support.faults import deployment
from tests.support.plugin import Plugin
from tests.support.waiting import eventually

ADOPT = {"enabled": True}
OLD_CONFIG = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": "settings"},
    "data": {"greeting": "old", "legacy": "1"},
}


def apply_by_hand(bundle, *bodies):
    text = "\n".join(each if isinstance(each, str) else json.dumps(each) for each in bodies)
    bundle.api.kubectl("apply", "-n", bundle.namespace, "-f", "-", stdin=text)
    return text


def untouched(bundle):
    """Changes whenever a ConfigMap or a Deployment's spec does."""
    found = [each for kind in ("ConfigMap", "Deployment") for each in bundle.api.list(kind, bundle.namespace)]
    return [
        (each["metadata"]["uid"], each["metadata"].get("generation") or each["metadata"]["resourceVersion"])
        for each in found
    ]


def test_a_clash_lists_everything_and_adopt_takes_it_over_with_its_fields(api, bundle, either_helm):
    privileged = {"name": "setup", "image": "old", "securityContext": {"privileged": True}}
    apply_by_hand(bundle, OLD_CONFIG, deployment(replicas=0, pod={"hostPID": True, "initContainers": [privileged]}))
    apply_by_hand(
        bundle, json.dumps(yaml.safe_load(SERVICE.replace("{{ if .Values.bad }}99999{{ else }}80{{ end }}", "81")))
    )
    api.patch("ConfigMap", "settings", bundle.namespace, {"data": {"theirs": "stays"}})
    before, address = untouched(bundle), bundle.get("Service", "web")["spec"]["clusterIP"]
    names = [
        f"{kind} {bundle.namespace}/{name}"
        for kind, name in (("ConfigMap", "settings"), ("Deployment", "web"), ("Service", "web"))
    ]
    bundle.apply(chart(CONFIG, DEPLOYMENT, SERVICE)).wait(
        "Ready", "False", "InstallFailed", [*names, "spec.adopt.enabled"]
    )
    assert untouched(bundle) == before and bundle.revisions() == {}

    bundle.apply(adopt=ADOPT).wait("Ready")
    assert [uid for uid, _ in untouched(bundle)] == [uid for uid, _ in before]
    assert bundle.get("ConfigMap", "settings")["data"] == {"greeting": "hello", "theirs": "stays"}
    pod, service = bundle.get("Deployment", "web")["spec"]["template"]["spec"], bundle.get("Service", "web")["spec"]
    assert not {"hostPID", "initContainers"} & pod.keys() and [each["name"] for each in pod["containers"]] == ["web"]
    assert ([each["port"] for each in service["ports"]], service["clusterIP"]) == ([80], address)
    assert not any(
        "kubectl" in each["manager"] for each in bundle.get("Deployment", "web")["metadata"]["managedFields"]
    )
    assert bundle.status()["adoption"]["phase"] == "Complete"

    bundle.apply(values="greeting: later").installed(revision=2)
    api.kubectl("delete", "-n", bundle.namespace, "-f", "-", stdin=json.dumps(OLD_CONFIG))  # Despite the warning.
    assert eventually(lambda: bundle.get("ConfigMap", "settings"))["data"] == {"greeting": "later"}
    bundle.delete().gone()
    assert bundle.get("ConfigMap", "settings") is None


def test_an_immutable_field_is_refused_before_any_change(api, bundle, controller, tmp_path):
    old = json.loads(deployment(name="old", replicas=0))
    old["metadata"]["name"] = "web"
    claim = yaml.safe_load(VOLUME)
    claim["spec"]["volumeMode"] = "Block"  # Only its removal is a change, which a plain dry run would not show.
    (tmp_path / "old.yaml").write_text(apply_by_hand(bundle, OLD_CONFIG, old, claim))
    before, text = (
        untouched(bundle),
        json.dumps(bundle.define(chart(CONFIG, DEPLOYMENT, VOLUME), adopt=ADOPT).manifest()),
    )
    plan = Plugin(api.sandbox)("migrate", "--from", tmp_path / "old.yaml", "-f", "-", stdin=text, code=1).stdout
    assert "would be refused" in plan and "field is immutable" in plan and yaml.safe_load(plan) is None
    saying = [
        "nothing was changed",
        "spec.selector",
        "field is immutable",
        f"PersistentVolumeClaim {bundle.namespace}/data: ",
    ]
    bundle.apply().wait("Installed", "False", saying=saying)
    bundle.delete().gone()
    assert untouched(bundle) == before


def test_a_failed_adoption_deletes_nothing_even_when_the_bundle_is_deleted(bundle, either_helm):
    apply_by_hand(bundle, OLD_CONFIG, {**OLD_CONFIG, "metadata": {"name": "replaced"}})
    uids = [bundle.uid("ConfigMap", name) for name in ("settings", "replaced")]
    replaces = [{"apiVersion": "v1", "kind": "ConfigMap", "name": "replaced", "by": "settings"}]
    bundle.apply(
        chart(CONFIG, hook("post-install")), adopt={**ADOPT, "replaces": replaces}, onFailure="Rollback", timeout="2s"
    )
    bundle.wait("Installed", "False", "InstallFailed", "post-install")
    bundle.delete().gone()
    assert [bundle.uid("ConfigMap", name) for name in ("settings", "replaced")] == uids
    assert bundle.revisions() == {}

    # Nor does the next bundle of this name take it for its own.
    bundle.apply(chart(CONFIG), adopt=None).wait("Installed", "False", saying="spec.adopt.enabled")
    bundle.delete().gone()
    assert bundle.uid("ConfigMap", "settings") == uids[0]


def test_a_failed_adoption_in_an_upgrade_spares_only_what_was_there(bundle, controller):
    bundle.apply(chart(SERVICE)).wait("Ready")
    apply_by_hand(bundle, OLD_CONFIG)
    bundle.apply(chart(SERVICE, CONFIG, hook("post-upgrade")), adopt=ADOPT, timeout="2s").wait(
        "Installed", "False", saying="post-upgrade"
    )
    bundle.delete().gone()
    assert bundle.get("ConfigMap", "settings") and bundle.get("Service", "web") is None


def test_objects_of_another_bundle_or_release_and_a_hooks_namesake_are_never_taken(new_bundle, controller, tmp_path):
    owner = new_bundle().apply(chart(CONFIG))
    owner.wait("Ready")
    owner.helm("install", "theirs", charts.write(chart(SERVICE), tmp_path))
    apply_by_hand(owner, {**OLD_CONFIG, "metadata": {"name": "pre-install"}})
    thief = new_bundle(namespace=owner.namespace).apply(
        chart(CONFIG, SERVICE, charts.marker("pre-install")), adopt=ADOPT
    )
    saying = [
        f"belongs to the BundleDeployment {owner.name}",
        f"belongs to the Helm release {owner.namespace}/theirs",
        "hooks",
    ]
    thief.wait("Installed", "False", saying=saying)
    replaces = [{"apiVersion": "v1", "kind": "ConfigMap", "name": "settings"}]
    thief.apply(chart(VOLUME), adopt={**ADOPT, "replaces": replaces}).wait("Installed", "False", saying=saying[0])
    thief.delete().gone()
    assert owner.greeting() == "hello" and owner.get("Service", "web")


def test_a_release_made_by_hand_goes_on_and_loses_nothing_until_the_adoption_works(bundle, either_helm, tmp_path):
    bundle.helm("install", bundle.name, charts.write(chart(CONFIG, SERVICE), tmp_path))
    uid = bundle.uid("ConfigMap", "settings")
    bundle.apply(chart(CONFIG, hook("post-upgrade")), adopt=ADOPT, timeout="2s").wait(
        "Installed", "False", saying="post-upgrade"
    )
    assert bundle.get("Service", "web")
    bundle.delete().gone()
    assert bundle.revisions()[1] == "deployed" and bundle.get("Service", "web")

    bundle.apply(chart(CONFIG), "greeting: ours", timeout=None).wait("Ready")
    assert bundle.revisions()[1] == "superseded" and bundle.uid("ConfigMap", "settings") == uid
    assert bundle.greeting() == "ours" and bundle.get("Service", "web") is None


def test_what_rukpak_installed_is_adopted_and_no_longer_garbage_collected(api, bundle, controller):
    wanted = {**OLD_CONFIG, "data": {"greeting": "hello"}}
    bundle.apply(
        tgz({"manifests/a.json": json.dumps(wanted)}), provisionerClassName="core-rukpak-io-plain", suspend=True
    )
    owner = {
        "apiVersion": "core.rukpak.io/v1alpha2",
        "kind": "BundleDeployment",
        "name": bundle.name,
        "controller": True,
    }
    metadata = {
        "name": "settings",
        "labels": {"app.kubernetes.io/managed-by": "Helm", "core.rukpak.io/owner-name": bundle.name},
        "annotations": {"meta.helm.sh/release-name": bundle.name, "meta.helm.sh/release-namespace": bundle.namespace},
        "ownerReferences": [{**owner, "uid": bundle.body()["metadata"]["uid"]}],
    }
    path = api.path("ConfigMap", "", bundle.namespace)
    uid = api.request("POST", path, {**OLD_CONFIG, "metadata": metadata}, fieldManager="core").json()["metadata"]["uid"]
    bundle.apply(suspend=False).wait("Installed", "False", saying="spec.adopt.enabled")
    bundle.apply(adopt=ADOPT).wait("Ready")
    live = bundle.get("ConfigMap", "settings")
    assert (live["metadata"]["uid"], live["data"], live["metadata"].get("ownerReferences")) == (
        uid,
        wanted["data"],
        None,
    )
