"""Release 0.1.0's controller leaves bundles in every state, and today's takes over."""

import json
from types import SimpleNamespace

import pytest

from provisioner.api.names import SYSTEM_NAMESPACE, owner_labels
from tests.cluster.test_handover import Nodes
from tests.support import released
from tests.support.bundles import Bundle, named
from tests.support.charts import CONFIG, SERVICE, chart, hook, marker, tgz
from tests.support.controller import Controller
from tests.support.waiting import eventually
from tests.support.web import Web

SECRET = """\
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: {{ .Values.password | quote }}}
"""
HOOKS = [marker(event) for event in ("pre-install", "post-upgrade", "pre-delete", "test")]
STATES = (
    "healthy",
    "plain",
    "only_deleted",
    "failed_install",
    "failed_upgrade",
    "rolled_back",
    "adopting",
    "abandoned",
    "handover",
)


def settings(greeting):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"greeting": greeting}}


def plain(greeting):
    return tgz({"manifests/settings.json": json.dumps(settings(greeting))})


def create(bundle, body):
    bundle.api.kubectl("apply", "-n", bundle.namespace, "-f", "-", stdin=body)


def store_healthy(api, bundles):
    metadata = {"name": bundles.healthy.name, "namespace": SYSTEM_NAMESPACE}
    api.apply({"kind": "Secret", "metadata": metadata, "stringData": {"values.yaml": "password: correct-horse"}})
    config = {"valuesFrom": [{"secret": {"name": metadata["name"]}}], "values": {"greeting": "grüß 🙂", "size": 1e3}}
    bundles.healthy.apply(chart(CONFIG, SECRET, *HOOKS, notes="Enjoy."), config=config, helm={"test": True})
    bundles.plain.apply(plain("hello"), provisionerClassName="core-rukpak-io-plain")
    bundles.only_deleted.apply(chart(CONFIG, *HOOKS), "greeting: as text  # With a comment.\n")
    for bundle in (bundles.healthy, bundles.plain, bundles.only_deleted):
        bundle.wait("Ready")


def store_failed(bundles):
    bundles.failed_install.apply(chart(CONFIG, SERVICE), {"bad": True})
    bundles.failed_upgrade.apply(chart(CONFIG, SERVICE))
    bundles.rolled_back.apply(chart(CONFIG, SERVICE), onFailure="Rollback")
    for bundle in (bundles.failed_upgrade, bundles.rolled_back):
        bundle.wait("Ready")
        bundle.apply(values={"bad": True})
    bundles.failed_install.wait("Ready", "False", "InstallFailed")
    bundles.failed_upgrade.wait("Ready", "False", "UpgradeFailed")
    bundles.rolled_back.wait("Ready", "False", saying="Rolled back to revision 1")


def store_adoptions(bundles, nodes):
    """Two wait for a hook, and the handover for a pod that never gets ready on the first of three nodes."""
    for bundle in (bundles.adopting, bundles.abandoned):
        create(bundle, json.dumps(settings("by hand")))
        bundle.apply(chart(CONFIG, hook("post-install")), adopt={"enabled": True})
    create(bundles.handover, nodes.daemon_set("old"))
    eventually(lambda: bundles.handover.get("DaemonSet", "old")["status"].get("numberReady") == 3)
    replaces = [{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "old", "by": "new"}]
    nodes.since = len(nodes.history)
    bundles.handover.apply(
        chart(CONFIG, nodes.daemon_set("new", broken=True)), adopt={"enabled": True, "replaces": replaces}
    )
    eventually(lambda: ("a", "new") in nodes.apps())
    for bundle in (bundles.adopting, bundles.abandoned):
        bundle.old_hook = bundle.running_hook()
        assert bundle.status()["adoption"]["phase"] == "Adopting"


def snapshot(bundle):
    return SimpleNamespace(
        status=bundle.status(),
        revisions=bundle.revisions(),
        uid=bundle.uid("ConfigMap", "settings"),
        fetches=len(bundle.web.hits(bundle.path)),
    )


@pytest.fixture(scope="module")
def world(api, process, helm_version, tmp_path_factory):
    """Today's controller at work. Each bundle's `before` is what the release left when it was killed."""
    process.stop()
    old, new = (Controller(api.sandbox, tmp_path_factory.mktemp(name)) for name in ("released", "today"))
    with Web() as web:
        every = {state: Bundle(api, web, named()).make_namespace().define(interval="1s") for state in STATES}
        bundles, nodes = SimpleNamespace(**every), Nodes(api, every["handover"])
        try:
            old.start(helm=helm_version, program=released.program())
            store_healthy(api, bundles)
            store_adoptions(bundles, nodes)
            store_failed(bundles)
            old.kill()
            for bundle in every.values():
                bundle.before = snapshot(bundle)
            new.start(helm=helm_version)
            yield SimpleNamespace(**every, nodes=nodes, controller=new)
        finally:
            old.kill()
            new.stop()
            api.kubectl("run", "end", "-n", bundles.handover.namespace, "--image=end", "--labels=app=end")
            for name in nodes.names:
                api.delete("Node", name)
            for bundle in every.values():
                path = api.path("BundleDeployment", bundle.delete().name)
                api.request("PATCH", path, {"metadata": {"finalizers": None}}, "application/merge-patch+json")


def assert_left_alone(bundle, controller):
    # A status that is already right is not written, so only the fetches show that the bundle is served.
    eventually(lambda: len(bundle.web.hits(bundle.path)) >= bundle.before.fetches + 3)
    assert controller.helm_calls(bundle.name) == []
    assert bundle.revisions() == bundle.before.revisions
    for field in ("release", "history", "lastHealthyRevision", "rollback", "resolvedSource"):
        assert bundle.status().get(field) == bundle.before.status.get(field)


def assert_upgraded_in_place(bundle):
    bundle.wait("Ready")
    live = bundle.get("ConfigMap", "settings")
    assert (live["data"]["greeting"], live["metadata"]["uid"]) == ("upgraded", bundle.before.uid)
    assert owner_labels(bundle.name).items() <= live["metadata"]["labels"].items()


def assert_deletion_removes_all(bundle):
    bundle.delete().gone()
    assert bundle.revisions() == {}
    assert [bundle.get("ConfigMap", "settings"), bundle.get("Service", "web")] == [None, None]


def verdicts(status):
    keys = ("status", "reason", "lastTransitionTime")
    return {condition["type"]: [condition[key] for key in keys] for condition in status["conditions"]}


def test_a_healthy_bundle_is_neither_upgraded_nor_tested_again_until_it_changes(world):
    bundle = world.healthy
    assert [entry["action"] for entry in bundle.before.status["history"]] == ["Test", "Install"]
    assert_left_alone(bundle, world.controller)
    assert verdicts(bundle.before.status).items() <= verdicts(bundle.status()).items()

    secret = bundle.uid("Secret", "login")
    assert_upgraded_in_place(bundle.apply(values={"greeting": "upgraded"}))
    assert bundle.revisions() == {1: "superseded", 2: "deployed"}
    assert bundle.uid("Secret", "login") == secret and bundle.get("ConfigMap", "post-upgrade")
    assert "correct-horse" not in bundle.everything_said(world.controller)
    assert_deletion_removes_all(bundle)


def test_a_plain_bundle_is_left_alone_until_it_changes(world):
    assert_left_alone(world.plain, world.controller)
    assert_upgraded_in_place(world.plain.apply(plain("upgraded")))
    assert_deletion_removes_all(world.plain)


def test_the_releases_own_revision_is_repaired_and_uninstalled_with_its_hooks(api, world):
    bundle = world.only_deleted
    api.patch("ConfigMap", "settings", bundle.namespace, {"data": {"greeting": "edited"}})
    eventually(lambda: bundle.greeting() == "as text")
    assert_left_alone(bundle, world.controller)
    assert_deletion_removes_all(bundle)
    assert "uninstall" in [verb for _, verb in world.controller.helm_calls(bundle.name)]


@pytest.mark.parametrize(
    ("state", "reason"), [("failed_install", "InstallFailed"), ("failed_upgrade", "UpgradeFailed")]
)
def test_a_failed_bundle_is_tried_again_and_a_fix_mends_it(world, state, reason):
    bundle = getattr(world, state)
    eventually(lambda: max(bundle.revisions(), default=0) > max(bundle.before.revisions))
    bundle.wait("Ready", "False", reason, "99999")
    assert_upgraded_in_place(bundle.apply(values={"greeting": "upgraded"}))
    assert_deletion_removes_all(bundle)


def test_a_spec_that_was_rolled_back_is_not_tried_again(world):
    bundle = world.rolled_back
    assert_left_alone(bundle, world.controller)
    bundle.wait("Ready", "False", "UpgradeFailed", "Rolled back to revision 1")
    assert_upgraded_in_place(bundle.apply(values={"greeting": "upgraded"}))
    assert "rollback" not in bundle.status()
    assert_deletion_removes_all(bundle)


def test_an_interrupted_adoption_is_finished(world):
    bundle = world.adopting
    bundle.end_hook(other_than=bundle.old_hook)
    bundle.wait("Ready")
    assert bundle.status()["adoption"]["phase"] == "Complete"
    assert_upgraded_in_place(bundle.apply(values={"greeting": "upgraded"}))
    assert_deletion_removes_all(bundle)


def test_deleting_an_interrupted_adoption_spares_what_was_there(world):
    bundle = world.abandoned
    bundle.running_hook(other_than=bundle.old_hook)
    bundle.delete().end_hook(phase="Failed", other_than=bundle.old_hook)
    bundle.gone()
    assert bundle.uid("ConfigMap", "settings") == bundle.before.uid and bundle.revisions() == {}


def test_a_handover_stays_at_its_node_and_a_fix_goes_on(world):
    bundle, nodes = world.handover, world.nodes
    assert_left_alone(bundle, world.controller)
    assert nodes.apps() == [("a", "new"), ("b", "old"), ("c", "old")]
    assert_upgraded_in_place(bundle.apply(chart(CONFIG, nodes.daemon_set("new")), {"greeting": "upgraded"}))
    assert nodes.apps() == [(node, "new") for node in "abc"] and bundle.get("DaemonSet", "old") is None
    nodes.check_one_at_a_time(nodes.since)
    assert_deletion_removes_all(bundle)
