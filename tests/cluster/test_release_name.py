"""A release whose name is not its bundle's."""

import json

import pytest
import yaml

from provisioner.api.names import OWNER_NAME
from tests.support import charts
from tests.support.charts import CONFIG, SERVICE, VOLUME, chart, hook, marker
from tests.support.plugin import Plugin
from tests.support.waiting import eventually

RELEASE = "shop.v2"
NAMED = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }}-own}\n"
CHART = chart(CONFIG, NAMED, SERVICE, notes="This is {{ .Release.Name }}.")


@pytest.fixture
def plugin(api):
    return Plugin(api.sandbox)


def records(bundle):
    found = bundle.api.list("Secret", bundle.namespace, labelSelector="owner=helm")
    return sorted(record["metadata"]["name"].removeprefix("sh.helm.release.v1.") for record in found)


def test_the_life_of_a_release_with_another_name(api, bundle, controller, plugin):
    bundle.apply(CHART, releaseName=RELEASE, onFailure="Rollback").wait("Ready")
    metadata = bundle.get("ConfigMap", f"{RELEASE}-own")["metadata"]
    assert metadata["annotations"]["meta.helm.sh/release-name"] == RELEASE
    assert metadata["labels"][OWNER_NAME] == bundle.name and records(bundle) == [f"{RELEASE}.v1"]

    api.delete("ConfigMap", "settings", bundle.namespace)
    restored = eventually(lambda: bundle.get("ConfigMap", "settings"))
    assert restored["metadata"]["annotations"]["meta.helm.sh/release-name"] == RELEASE

    bundle.apply(values={"bad": True}).wait("Ready", "False", saying="Rolled back to revision 1")
    bundle.apply(chart(CONFIG, SERVICE, notes="This is {{ .Release.Name }}."), {"greeting": "new"}).wait("Ready")
    eventually(lambda: not bundle.get("ConfigMap", f"{RELEASE}-own"))

    assert not plugin("diff", "-f", "-", stdin=json.dumps(bundle.manifest())).stdout
    assert "settings" in plugin("status", bundle.name).stdout and RELEASE in plugin("notes", bundle.name).stdout
    assert f"as the release {RELEASE}" in plugin("status", bundle.name).stdout

    bundle.helm("rollback", RELEASE, "1")
    bundle.installed(revision=6)
    assert bundle.greeting() == "new"
    plugin("rollback", bundle.name, 3)
    eventually(lambda: bundle.greeting() == "hello")

    bundle.delete().gone()
    assert not records(bundle) and not bundle.get("ConfigMap", "settings")


def test_the_name_is_immutable_but_may_be_written_out(api, new_bundle):
    def patch(bundle, name):
        body = {"spec": {"releaseName": name}}
        return api.request("PATCH", api.path("BundleDeployment", bundle.name), body, "application/merge-patch+json")

    default = new_bundle(make_namespace=False).apply(CHART, suspend=True)
    named = new_bundle(make_namespace=False).apply(CHART, releaseName=RELEASE, suspend=True)
    for bundle, name in ((default, RELEASE), (named, None), (named, ""), (named, "other")):
        assert "releaseName is immutable" in patch(bundle, name).text
    assert [patch(default, name).status_code for name in (default.name, "", None)] == [200] * 3


def test_a_stock_release_is_adopted_under_another_bundle_name(api, bundle, controller, plugin, tmp_path):
    (tmp_path / "app.tgz").write_bytes(charts.tgz(CHART))
    bundle.helm("install", RELEASE, str(tmp_path / "app.tgz"), "--set=greeting=stock")
    uid = bundle.uid("ConfigMap", "settings")
    bundle.apply(CHART, releaseName=RELEASE).wait("Ready", "False", saying=[f'"{RELEASE}"', "spec.adopt.enabled"])

    planned = plugin("migrate", "-f", "-", stdin=json.dumps(bundle.manifest())).stdout
    bundle.apply(**yaml.safe_load(planned)["spec"]).wait("Ready")
    assert (bundle.uid("ConfigMap", "settings"), bundle.greeting()) == (uid, "stock")
    assert records(bundle) == [f"{RELEASE}.v1", f"{RELEASE}.v2"]
    bundle.delete().gone()
    assert not records(bundle) and not bundle.get("ConfigMap", "settings")


def test_of_two_bundles_that_want_one_release_the_second_waits(new_bundle, controller):
    first = new_bundle()
    second, third = (new_bundle(namespace=first.namespace, make_namespace=False) for _ in range(2))
    first.apply(CHART, {"greeting": "first"}).wait("Ready")
    for bundle in (second, third):
        bundle.apply(CHART, {"greeting": "second"}, releaseName=first.name, adopt={"enabled": bundle is third})
        bundle.wait("Ready", "False", saying=f"belongs to the BundleDeployment {first.name}")
    third.delete().gone()
    assert (first.greeting(), records(first)) == ("first", [f"{first.name}.v1"])
    first.delete().gone()
    second.wait("Ready")
    assert second.greeting() == "second"


def test_two_bundles_that_begin_together_do_not_share_a_release(new_bundle, controller):
    one = new_bundle()
    both = [one, new_bundle(namespace=one.namespace, make_namespace=False)]
    controller.kill()
    for bundle in both:
        bundle.apply(chart(CONFIG, hook("pre-install")), {"greeting": bundle.name}, releaseName=RELEASE)
    controller.restart()
    one.running_hook()
    eventually(lambda: any("belongs to" in json.dumps(bundle.status()) for bundle in both))
    one.end_hook()
    eventually(lambda: one.get("ConfigMap", "settings"))
    winner, loser = sorted(both, key=lambda bundle: bundle.name != one.greeting())
    winner.wait("Ready")
    loser.wait("Ready", "False", saying=f"belongs to the BundleDeployment {winner.name}")
    assert not [entry for entry in loser.status().get("history", []) if entry.get("revision")]
    loser.delete().gone()
    assert (one.greeting(), records(one)) == (winner.name, [f"{RELEASE}.v1"]) and one.get("Pod", "hook")


def test_lost_records_are_rebuilt_without_a_new_install(api, bundle, controller):
    bundle.apply(chart(CONFIG, marker("pre-install")), releaseName=RELEASE).wait("Ready")
    before = [bundle.uid("ConfigMap", name) for name in ("settings", "pre-install")]
    api.delete("Secret", f"sh.helm.release.v1.{RELEASE}.v1", bundle.namespace)
    eventually(lambda: records(bundle))
    bundle.apply(values={"greeting": "new"}).wait("Ready")
    assert [bundle.uid("ConfigMap", name) for name in ("settings", "pre-install")] == before
    assert bundle.greeting() == "new" and all(name.startswith(RELEASE) for name in records(bundle))


def test_a_dropped_claim_is_kept_and_can_be_pruned(api, bundle, controller, plugin):
    bundle.apply(chart(CONFIG, VOLUME), releaseName=RELEASE).installed()
    bundle.apply(chart(CONFIG)).installed(revision=2)
    eventually(lambda: bundle.status().get("leftovers", {}).get("kept"))
    assert "data" in plugin("prune", bundle.name).stdout
    eventually(lambda: not bundle.get("PersistentVolumeClaim", "data"))


def test_an_abandoned_adoption_leaves_the_records_of_another_bundle(api, new_bundle, controller):
    failed = new_bundle()
    owner = new_bundle(namespace=failed.namespace, make_namespace=False)
    api.apply({"kind": "ConfigMap", "metadata": {"name": "settings", "namespace": failed.namespace}})
    failed.apply(chart(CONFIG, hook("post-install")), releaseName=RELEASE, adopt={"enabled": True}).running_hook()
    failed.apply(suspend=True).end_hook(phase="Failed")
    eventually(lambda: failed.status().get("history"))
    api.kubectl("delete", "secrets", "--namespace", failed.namespace, "--selector=owner=helm")
    owner.apply(chart(VOLUME), releaseName=RELEASE).installed()
    uid = owner.uid("Secret", f"sh.helm.release.v1.{RELEASE}.v1")
    failed.delete().gone()
    assert owner.uid("Secret", f"sh.helm.release.v1.{RELEASE}.v1") == uid
