"""The ways in which other tools have uninstalled by accident, or rolled out too early."""

import time

from provisioner.api.names import SYSTEM_NAMESPACE
from provisioner.fleet.removals import SETTLE_SECONDS
from tests.support.faulty_api import FaultyApi, status
from tests.support.fleet import stage
from tests.support.waiting import eventually


def installations(sites, name):
    return [site.installation(name) for site in sites]


def let_any_removal_begin():
    time.sleep(SETTLE_SECONDS + 1.5)


def test_an_error_an_outage_or_a_deleted_entry_uninstalls_nothing(api, edge, sites, hub, tmp_path):
    oslo, lima, pune = sites
    edge.apply(edge.entry(), onUnmatched="Uninstall").wait()
    before = installations(sites, edge.name)

    oslo.unregister()
    lima.line.cut()
    pune.register(kubeconfig="{damaged", tier="edge")
    edge.wait("ClustersUnreachable", oslo="Kept", lima="Unreachable", pune="Unreachable")
    with FaultyApi(api.sandbox, tmp_path) as proxy:
        proxy.spoil(status(500), lambda request: request.path.endswith(f"{SYSTEM_NAMESPACE}/secrets"))
        hub.ensure(flags=("--fleet", f"--kubeconfig={proxy.kubeconfig}"), wait=False)
        eventually(lambda: "fault 500" in hub.text())
        lima.line.mend()
        let_any_removal_begin()
        proxy.mend()
        edge.wait("ClustersUnreachable", oslo="Kept", lima="Ready", pune="Unreachable")
        hub.ensure(flags=("--fleet",))
    for site in sites:
        site.register(tier="edge")

    assert edge.wait()["summary"]["ready"] == 3
    assert installations(sites, edge.name) == before
    assert [site.bundle(edge.name).revisions() for site in sites] == [{1: "deployed"}] * 3


def test_a_cluster_is_known_by_its_uid_and_not_by_its_name(edge, sites):
    oslo, lima, pune = sites
    edge.apply(edge.entry(), onUnmatched="Uninstall").wait()
    before = installations(sites, edge.name)

    oslo.register("bergen", tier="other")
    found = edge.wait("ClustersUnreachable", saying=["bergen (the Secret bergen) and oslo", "lead to one cluster"])
    assert found["summary"]["matched"] == 3
    pune.unregister()
    lima.register(kubeconfig=pune.kubeconfig(), tier="other")
    edge.wait(None, lima="Unreachable")
    eventually(lambda: "The Secret lima now leads to another cluster" in str(edge.status()["causes"]))
    let_any_removal_begin()

    oslo.register("bergen", tier="edge").unregister()
    lima.register(tier="edge")
    pune.register(tier="edge")
    edge.wait(bergen="Ready", oslo=None, lima="Ready", pune="Ready")
    assert installations(sites, edge.name) == before


def test_an_unmatched_cluster_is_kept_and_a_move_between_sets_uninstalls_nothing(edge, new_set, sites):
    oslo, lima, pune = sites
    edge.greet("edge").wait()
    before = installations(sites, edge.name)
    oslo.register(tier="egde")
    assert edge.wait(saying="oslo kept", oslo="Kept")["summary"]["kept"] == 1
    assert "ClustersKept" in dict(edge.events())

    oslo.register(tier="edge")
    edge.apply(onUnmatched="Uninstall").wait(oslo="Ready")
    core = new_set().apply(
        edge.entry(values={"greeting": "core"}),
        clusterSelector={"matchLabels": {"tier": "core"}},
        stages=[stage("gated", approval="Manual")],
    )
    core.wait("NoClusters")
    lima.register()  # With two edits, between which no set wants it.
    edge.wait(None, lima="Removing")
    lima.register(tier="core", stage="gated")
    core.wait("AwaitingApproval")
    edge.wait(lima="Kept")
    let_any_removal_begin()
    core.apply(stages=[]).wait(lima="Ready")

    edge.wait(lima=None)
    assert [site.greeting(edge.name) for site in sites] == ["edge", "core", "edge"]
    assert installations(sites, edge.name) == before
    pune.register()
    pune.bundle(edge.name).gone()
    assert ("Uninstalled", f"Deleted {edge.name} in pune") in eventually(lambda: edge.wait(pune=None) and edge.events())


def test_one_cluster_can_be_uninstalled_or_forgotten_and_a_dead_one_holds_up_no_other(edge, sites, plugin):
    oslo, lima, pune = sites
    edge.greet("one").wait()
    assert "lima still matches" in plugin("set", "uninstall", edge.name, "lima", code=2).stderr
    oslo.register(tier="old")
    edge.wait(oslo="Kept")
    plugin("set", "uninstall", edge.name, "oslo")
    oslo.bundle(edge.name).gone()
    edge.wait(oslo=None)
    assert oslo.greeting(edge.name) is None

    pune.line.freeze()
    edge.delete()
    lima.bundle(edge.name).gone()
    edge.wait("ClustersUnreachable", saying=f"kubectl bundle set forget {edge.name} pune")
    assert 'no cluster "puna"' in plugin("set", "forget", edge.name, "puna", code=2).stderr
    plugin("set", "forget", edge.name, "pune")
    edge.gone()
    pune.line.mend()
    assert pune.greeting(edge.name) == "one" and pune.installation(edge.name)


def test_the_canarys_old_ready_does_not_count_and_its_new_one_only_after_the_time(edge, sites, hub):
    oslo, lima, _ = sites
    edge.greet("one").wait()
    oslo.controller.stop()
    edge.apply(edge.entry(values={"greeting": "two"}), stages=[stage("canary", minSuccessTime="6s")])
    edge.wait("Progressing", oslo="Progressing", lima="Waiting")
    eventually(lambda: oslo.bundle(edge.name).body()["metadata"]["generation"] == 2)
    assert oslo.bundle(edge.name).condition("Ready")["status"] == "True"
    time.sleep(1)
    assert lima.bundle(edge.name).body()["metadata"]["generation"] == 1

    not_yet_ready = time.time()
    oslo.controller.ensure()
    edge.wait("Progressing", oslo="Proving", lima="Waiting")
    hub.kill()
    hub.restart()
    eventually(lambda: lima.bundle(edge.name).body()["metadata"]["generation"] == 2)
    assert time.time() > not_yet_ready + 6
    edge.wait()


def test_a_fix_passes_a_halted_rollout_from_the_first_stage(edge, sites):
    oslo, lima, pune = sites
    edge.apply(edge.entry(values={"greeting": "one"}), stages=[stage("canary"), {"name": "all", "maxConcurrency": 1}])
    edge.wait()
    outside_the_canary = {"matchExpressions": [{"key": "stage", "operator": "DoesNotExist"}]}
    overrides = [{"clusterSelector": outside_the_canary, "values": {"bad": "no such disk"}}]
    edge.apply(edge.entry(values={"greeting": "two"}, overrides=overrides))
    edge.wait("Halted", ["the stage all", "in lima", "no such disk"], oslo="Ready", lima="Failed", pune="Waiting")
    assert pune.bundle(edge.name).body()["metadata"]["generation"] == 1

    oslo.controller.stop()
    edge.greet("three").wait("Progressing", "the stage canary", lima="Failed")
    assert lima.bundle(edge.name).body()["metadata"]["generation"] == 2
    oslo.controller.ensure()
    edge.wait()
    assert [site.greeting(edge.name) for site in sites] == ["three"] * 3


def test_a_site_can_pause_by_itself(edge, sites, plugin):
    _, lima, _ = sites
    edge.greet("one").wait()
    lima.api.patch("BundleDeployment", edge.name, "", {"spec": {"suspend": True}})
    edge.wait("ClustersSuspended", lima="Suspended")
    paused = lima.bundle(edge.name).body()["spec"]

    edge.greet("two").wait("ClustersSuspended", "in lima", oslo="Ready", pune="Ready")
    assert lima.bundle(edge.name).body()["spec"] == paused
    assert "lima  rest  Suspended" in plugin("set", "status", edge.name, code=3).stdout

    lima.api.patch("BundleDeployment", edge.name, "", {"spec": {"suspend": None}})
    edge.wait()
    assert lima.greeting(edge.name) == "two"


def test_removal_goes_in_reverse_and_a_dropped_bundle_goes_by_stages(edge, sites):
    oslo, lima, _ = sites
    first, second, third = (f"{edge.name}-{number}" for number in "123")
    entries = [edge.entry(name=name) for name in (first, second, third)]
    edge.apply(*entries, stages=[stage("canary"), {"name": "all", "approval": "Automatic"}]).wait()
    edge.apply(*entries[:2], stages=[stage("canary"), {"name": "all", "approval": "Manual"}])
    edge.wait("AwaitingApproval", oslo="Ready")
    assert oslo.bundle(third).body() is None and lima.installation(third)

    lima.api.patch(
        "BundleDeployment",
        second,
        "",
        {"metadata": {"finalizers": [*lima.bundle(second).body()["metadata"]["finalizers"], "tests/hold"]}},
    )
    edge.delete()
    oslo.bundle(first).gone()
    eventually(lambda: lima.bundle(second).body()["metadata"]["finalizers"] == ["tests/hold"])
    assert lima.bundle(third).body() is None and lima.installation(first)
    lima.api.patch("BundleDeployment", second, "", {"metadata": {"finalizers": None}})
    edge.gone()
    assert not any(site.greeting(name) for site in sites for name in (first, second, third))


def test_an_orphaning_deletion_keeps_all_even_if_the_hub_was_away(api, edge, new_set, sites, hub):
    other = new_set().apply(edge.entry(name=f"{edge.name}-b"), deletionPolicy="Orphan")
    edge.greet("one").wait()
    other.wait()
    before = installations(sites, edge.name), installations(sites, f"{edge.name}-b")
    hub.stop()
    api.kubectl("delete", "bset", edge.name, "--cascade=orphan", "--wait=false")
    eventually(lambda: "orphan" not in edge.body()["metadata"]["finalizers"])
    other.delete()
    hub.restart()
    edge.gone()
    other.gone()
    assert (installations(sites, edge.name), installations(sites, f"{edge.name}-b")) == before

    new_set(edge.name).greet("one").wait()
    assert installations(sites, edge.name) == before[0]
