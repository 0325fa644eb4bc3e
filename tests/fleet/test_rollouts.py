"""What a set places, and what its status and commands say."""

import json
import re
import time

import pytest
import yaml

from provisioner.api.names import SYSTEM_NAMESPACE
from provisioner.api.set_names import SET
from tests.support import charts, git, registry, released
from tests.support.bundles import http
from tests.support.fleet import FRAGILE, stage
from tests.support.receivers import Inbox
from tests.support.waiting import eventually

ECHO = charts.chart(
    "kind: ConfigMap\napiVersion: v1\nmetadata: {name: settings}\ndata: {greeting: {{ toJson .Values | quote }}}"
)
GATED = [stage("canary"), {"name": "all", "approval": "Manual"}]


def saying(greeting):
    return FRAGILE | {"values.yaml": f"greeting: {greeting}"}


def test_each_cluster_gets_the_values_that_helm_would_make_of_its_layers(edge, sites, tmp_path):
    oslo, lima, pune = sites
    chart = ECHO | {"values.yaml": "gone: 1\ndb: {port: 1, tls: true}"}
    layers = ["db: {port: 2, user: a}\nlist: [1, 2]\nword: no\nbig: 12345678\n", "db: {port: 3}\ngone: null\nlist: [3]"]
    overrides = [
        {"clusterSelector": {}, "values": {"db": {"user": "b", "port": 9}}},
        {"clusterSelector": {"matchLabels": {"stage": "canary"}}, "values": f"\ufeff{layers[1]}\r\n"},
    ]
    from_cluster = [
        {"targetPath": r"site.example\.com/name", "expression": "cluster.name"},
        {"targetPath": "site.size", "expression": "int(cluster.labels.size) * 2"},
    ]
    oslo.register(tier="edge", stage="canary", size="2")
    lima.register(tier="edge", size="3")
    edge.apply(edge.entry(chart, layers[0], overrides=overrides, from_cluster=from_cluster))
    edge.wait(
        "Halted",
        ["in pune", 'valuesFromCluster[1].expression: Key not found in map: "size"'],
        oslo="Ready",
        lima="Ready",
    )
    assert pune.bundle(edge.name).body() is None

    files = [layers[0], "db: {user: b, port: 9}", layers[1], "site: {example.com/name: oslo, size: 4}"]
    charts.write(chart | {f"{number}.yml": text for number, text in enumerate(files)}, tmp_path)
    flags = [f"--values={tmp_path}/{number}.yml" for number in range(len(files))]
    stock = yaml.safe_load(registry.helm(tmp_path, "template", tmp_path, *flags).stdout)["data"]["greeting"]
    assert oslo.greeting(edge.name) == stock and "gone" not in stock
    assert json.loads(lima.greeting(edge.name))["db"] == {"port": 9, "tls": True, "user": "b"}


def test_the_last_stage_gets_the_commit_that_the_canary_proved(edge, sites, repo, git_server, plugin):
    oslo, lima, _ = sites
    proved = repo.commit(saying("one"), "app")
    edge.apply(edge.entry(source=git.source(git_server.publish(repo), "app")), stages=GATED)
    first = edge.wait("AwaitingApproval", oslo="Ready")["rollout"]["id"]
    repo.commit(saying("two"), "app")
    assert proved[:12] in plugin("set", "approve", edge.name).stdout
    edge.wait()
    assert lima.greeting(edge.name) == "one"
    assert lima.bundle(edge.name).body()["spec"]["source"]["git"]["ref"] == {"commit": proved}

    plugin("set", "refresh", edge.name)
    second = edge.wait("AwaitingApproval", oslo="Ready", lima="Waiting")["rollout"]["id"]
    assert oslo.greeting(edge.name) == "two"
    assert f"The rollout is {second}" in plugin("set", "approve", edge.name, "--rollout", first, code=2).stderr
    repo.commit({"README.md": "It leaves the chart alone."})
    plugin("set", "refresh", edge.name)
    plugin("set", "approve", edge.name, "--rollout", second)
    assert "3 of 3 clusters are ready" in plugin("set", "status", edge.name, "--watch").stdout


def test_an_archive_that_is_replaced_reaches_no_cluster_ahead_of_its_stage(edge, sites, web):
    oslo, lima, _ = sites
    url = web.serve("/app.tgz", charts.tgz(saying("one")))
    edge.apply(edge.entry(source=http(url), interval="1s"), stages=[stage("canary")]).wait()
    edge.apply(stages=GATED).wait()

    web.serve("/app.tgz", charts.tgz(saying("two")))

    edge.wait("AwaitingApproval", oslo="Ready", lima="Waiting")
    lima.bundle(edge.name).wait("Unpacked", "False", saying="source.digest asks for")
    assert (oslo.greeting(edge.name), lima.greeting(edge.name)) == ("two", "one")
    assert lima.bundle(edge.name).condition("Ready")["status"] == "True"


def test_without_the_sources_secret_the_hub_pins_what_the_canary_got(edge, sites, web, tmp_path):
    oslo, lima, _ = sites
    repository = registry.HelmRepository(web, tmp_path / "charts", password=True).publish(("app", "1.0.0"))
    for site in sites:
        registry.secret(site.api, edge.name, {"username": registry.USER, "password": registry.PASSWORD})
    helm = {"repository": repository.url, "chart": "app", "version": "^1", "auth": {"secret": {"name": edge.name}}}
    edge.apply(edge.entry(source={"type": "helm", "helm": helm}), stages=GATED).wait("AwaitingApproval", oslo="Ready")
    repository.publish(("app", "1.1.0"))

    status = edge.apply(stages=[stage("canary")]).wait()

    assert f"is pinned to 1.0.0, and is not followed, because the hub has no Secret {edge.name}" in str(status)
    assert [site.bundle(edge.name).status()["release"]["chartVersion"] for site in sites] == ["1.0.0"] * 3
    assert oslo.bundle(edge.name).revisions() == {1: "deployed"}
    registry.secret(edge.api, edge.name, {"username": registry.USER, "password": registry.PASSWORD})
    eventually(lambda: lima.bundle(edge.name).status()["release"]["chartVersion"] == "1.1.0")


def test_one_cause_is_one_line_an_event_a_metric_and_a_message(api, edge, sites, hub, web, plugin):
    inbox = Inbox(web, "/inbox")
    notify = [{"secret": {"name": registry.secret(api, f"{edge.name}-notify", {"urls": inbox.url})}}]
    overrides = [{"clusterSelector": {"matchLabels": {"stage": "canary"}}, "values": {"bad": "no licence"}}]
    site = [{"targetPath": "bad", "expression": "cluster.name == 'oslo' ? 'no licence' : 'no disk at ' + cluster.name"}]
    edge.apply(edge.entry(overrides=overrides, from_cluster=site), notify=notify)

    status = edge.wait("Halted", oslo="Failed", lima="Failed", pune="Failed")

    assert [(cause["bundle"], cause["count"], cause["clusters"]) for cause in status["causes"]] == [
        (edge.name, 2, ["lima", "pune"]),
        (edge.name, 1, ["oslo"]),
    ]
    shown = plugin("set", "status", edge.name, code=1).stdout
    assert f"{edge.name} in 2 clusters: lima, pune" in shown and "no disk at lima" in shown
    assert inbox.wait(1)["title"] == f"Bundle set {edge.name} failed"
    assert f'provisioner_set_clusters{{name="{edge.name}",state="failed"}} 3.0' in hub.metrics()
    eventually(lambda: edge.status()["notified"][0].get("delivered"))
    hub.restart()
    edge.greet("well").wait()
    assert inbox.wait(2)["title"] == f"Bundle set {edge.name} recovered"
    assert f'provisioner_set_ready{{name="{edge.name}",reason="Ready"}} 1.0' in hub.metrics()
    assert {"RolloutStarted", "Halted", "StagePassed", "Ready"} <= dict(edge.events()).keys()


def test_a_restart_writes_nothing_and_an_edit_in_a_member_is_put_right(api, edge, sites, hub):
    oslo, lima, _ = sites
    edge.greet("one").wait()
    time.sleep(0.5)
    before = len(api.controller_writes())
    hub.restart()
    eventually(lambda: f'name="{edge.name}",reason="Ready"}} 1.0' in hub.metrics())
    time.sleep(4)
    assert api.controller_writes()[before:] == [] and "provisioner_member_writes_total{" not in hub.metrics()

    oslo.api.patch("BundleDeployment", edge.name, "", {"spec": {"config": {"values": {"greeting": "mine"}}}})
    deleted = lima.installation(edge.name)[0]
    lima.bundle(edge.name).delete()
    eventually(lambda: lima.installation(edge.name)[0] != deleted)
    eventually(lambda: oslo.bundle(edge.name).body()["spec"]["config"]["values"] == {"greeting": "one"})
    edge.wait()


def test_the_hub_takes_over_no_bundle_that_it_did_not_write(edge, new_set, sites, web):
    _, lima, _ = sites
    theirs = lima.bundle(edge.name)
    theirs.web = web
    theirs.make_namespace().apply(FRAGILE, {"greeting": "theirs"}).wait("Ready")
    edge.greet("ours").wait("Halted", ["in lima", "that the hub did not write"], oslo="Ready", pune="Ready")
    rival = new_set().apply(edge.entry(values={"greeting": "rival"}))
    rival.wait("Halted", f"belongs to the set {edge.name}", oslo="Failed", lima="Failed", pune="Failed")
    rival.delete().gone()
    assert [site.greeting(edge.name) for site in sites] == ["ours", "theirs", "ours"]

    lima.api.kubectl("label", "bd", edge.name, f"{SET}={edge.name}")
    edge.wait()
    assert lima.greeting(edge.name) == "ours"


@pytest.mark.slow
def test_a_member_without_a_controller_or_with_an_old_one_is_named(edge, sites, start_sandbox):
    _, lima, pune = sites
    bare = start_sandbox(controller=False)
    bare.kubectl("delete", "crd", "bundledeployments.core.rukpak.io")
    pune.register("bare", bare.kubeconfig.read_text(), tier="edge")
    pune.controller.stop()
    lima.controller.ensure(program=released.program())
    health = {"health": {"warnings": "Fail"}}
    edge.apply(edge.entry(**health), stages=[{"name": "all", "maxFailures": "100%"}])
    edge.wait(None, oslo="Ready", bare="Failed")

    def cause_in(name):
        return next((cause["message"] for cause in edge.status().get("causes", []) if name in cause["clusters"]), "")

    assert "no BundleDeployment CRD" in cause_in("bare")
    eventually(lambda: "too old for this spec: it does not know spec.health" in cause_in("lima"))
    bare.kubectl("apply", "-f", str(released.tree() / "config/crd/bundledeployments.yaml"))
    eventually(lambda: cause_in("bare") == cause_in("lima"))
    eventually(lambda: "No controller has answered" in cause_in("pune"))
    pune.unregister()
    edge.apply(edge.entry(config={"valuesFiles": ["values.yaml"]}, chart=saying("old")))
    eventually(lambda: "does not know spec.config.valuesFiles" in cause_in("bare"))
    assert not bare.kubectl("get", "bd", "-oname").stdout

    edge.greet("plain").wait(None, oslo="Ready", lima="Ready", bare="Progressing")
    assert eventually(lambda: bare.kubectl("get", "bd", "-oname").stdout)
    bare.down()


def test_a_bad_spec_is_named_and_changes_no_cluster(api, edge, sites):
    edge.apply(edge.entry(values={"greeting": "one"}), onUnmatched="Uninstall").wait()
    good, entry = dict(edge.spec), edge.entry(values={"greeting": "two"})
    for change, words in [
        (
            {"clusterSelector": {"matchLabels": {"tier": "edge, core"}}},
            "spec.clusterSelector.matchLabels: 'edge, core'",
        ),
        ({"bundles": [entry | {"valuesFromCluster": [{"targetPath": "a", "expression": "name"}]}]}, "[0].expression"),
        ({"bundles": [entry | {"valuesFromCluster": [{"targetPath": "a[0]", "expression": "1"}]}]}, "item of a list"),
        (
            {"bundles": [entry | {"overrides": [{"clusterSelector": {}, "values": "a: [b"}]}]},
            "values is not valid YAML",
        ),
        ({"bundles": [edge.entry(dependsOn=[{"name": edge.name}])]}, "in a circle"),
    ]:
        edge.apply(**(good | change)).wait("InvalidSpec", words)
    edge.apply(**(good | {"bundles": [edge.entry(source=http(f"{edge.web.url}/none?sig=hunter2hunter2"))]}))
    assert "hunter2" not in str(edge.wait("UnpackFailed", "404"))
    assert [site.bundle(edge.name).body()["metadata"]["generation"] for site in sites] == [1] * 3

    for change, words in [
        ({"clusterSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}, "list values for In"),
        ({"rollout": {"stages": [{"name": "a", "maxConcurrency": 0}]}}, "a number from 1 up"),
        ({"rollout": {"stages": [{"name": "a", "maxFailures": "2"}]}}, "without quotes"),
        ({"rollout": {"stages": [{"name": "a"}, {"name": "a"}]}}, "uplicate"),
        ({"bundles": [edge.entry(suspend=True)]}, "belongs to each cluster"),
        ({"bundles": [edge.entry(installNamespace="other")]}, "installNamespace is immutable"),
    ]:
        manifest = edge.manifest() | {"spec": good | change}
        assert (
            words
            in api.kubectl(
                "apply", "--server-side", "--force-conflicts", "-f-", stdin=json.dumps(manifest), check=False
            ).stderr
        )


def test_diff_says_which_clusters_would_change_and_changes_none(edge, sites, plugin):
    oslo, _, pune = sites

    def diff(*bundles, code, flags=(), **spec):
        return plugin("set", "diff", "-f-", *flags, stdin=json.dumps(edge.manifest(*bundles, **spec)), code=code)

    first = edge.entry(values={"greeting": "one", "password": "hunter2hunter2"})
    assert (
        "3 of 3 clusters would change: oslo (canary); then lima, pune (rest)"
        in diff(first, stages=[stage("canary")], code=1).stderr
    )
    edge.apply().wait()
    assert diff(code=0).stdout == ""

    canary = [{"clusterSelector": {"matchLabels": {"stage": "canary"}}, "values": {"greeting": "early"}}]
    second = edge.entry(values={"greeting": "two", "password": "correct-horse"}, overrides=canary)
    shown = diff(second, code=1).stdout
    assert re.findall(r"^# \w+: (.*)|^\+ +greeting: (.*)", shown, re.MULTILINE) == [
        *(("in oslo", ""), ("", "early"), ("in lima, pune", ""), ("", "two"))
    ]
    assert "hunter2" not in shown and "correct-horse" not in shown
    pune.line.cut()
    narrow = {"clusterSelector": {"matchLabels": {"stage": "canary"}}, "onUnmatched": "Uninstall"}
    [report] = json.loads(diff(first, code=1, flags=["-ojson"], **narrow).stdout)
    assert [(one["name"], one["differs"], one["removals"]) for one in report["clusters"]] == [
        *(("oslo", False, []), ("lima", True, [edge.name]), ("pune", True, []))
    ]
    assert oslo.bundle(edge.name).body()["metadata"]["generation"] == 1
    assert (
        edge.api.get("ConfigMap", f"core.rukpak.io.set.{edge.name}", SYSTEM_NAMESPACE)["data"]["formatVersion"] == "1"
    )
