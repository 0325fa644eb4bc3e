"""The Lease, shards, a graceful stop, metrics and the install manifests."""

import json
import re
import signal
import subprocess
import sys

import pytest
import yaml

from provisioner import assets
from tests.support.charts import CONFIG, SERVICE, chart, hook
from tests.support.controller import Controller, is_running
from tests.support.waiting import eventually


@pytest.fixture
def second(api, tmp_path):
    controller = Controller(api.sandbox, tmp_path)
    yield controller
    controller.kill()


@pytest.mark.slow
def test_a_frozen_leaders_helm_is_dead_before_the_next_leader_starts(bundle, controller, second):
    first_hook = bundle.apply(chart(CONFIG, hook("post-install")), timeout="1h").running_hook()
    second.ensure()
    eventually(lambda: "Standing by" in second.text())
    [(helm, _)] = controller.helm_calls(bundle.name)
    controller.process.send_signal(signal.SIGSTOP)
    try:
        eventually(lambda: not is_running(helm))
        assert second.helm_calls() == [] and '"Leading"' not in second.text()
        bundle.running_hook(other_than=first_hook)
    finally:
        controller.process.send_signal(signal.SIGCONT)
    bundle.end_hook(other_than=first_hook)
    bundle.installed(revision=2)
    assert len(controller.helm_calls(bundle.name)) == 1

    second.stop()  # It gives the Lease up, and the first takes over without a restart.
    bundle.apply(values="greeting: again").installed(revision=3)


def test_sigterm_lets_a_running_action_finish_and_starts_no_other(new_bundle, process):
    controller = process.ensure(flags=("--shutdown-grace=2m",))
    running, late = new_bundle().apply(chart(CONFIG, hook("post-install"))), new_bundle()
    running.running_hook()
    stops = controller.text().count("Controller stopping")
    controller.process.terminate()
    eventually(lambda: controller.text().count("Controller stopping") > stops)
    late.apply(chart(CONFIG))
    running.end_hook()
    assert controller.process.wait(60) == 0
    running.wait("Ready")
    assert late.revisions() == {}


@pytest.mark.slow
def test_shards_split_the_bundles_and_dependencies_cross_them(api, new_bundle, process, second):
    first = process.ensure(flags=("--shard-selector=shard=a",))
    second.ensure(flags=("--shard-selector", "shard=b"))
    below, above = new_bundle(), new_bundle()
    below.metadata["labels"], above.metadata["labels"] = {"shard": "a"}, {"shard": "b"}
    above.apply(chart(CONFIG), dependsOn=[{"name": below.name}]).wait("Ready", "False", "DependencyNotReady")
    below.apply(chart(CONFIG, hook("pre-upgrade")))
    above.wait("Ready")
    assert [len(each.helm_calls(bundle.name)) for each in (first, second) for bundle in (below, above)] == [1, 0, 0, 1]

    below.apply(values="greeting: new").running_hook()
    below.metadata["labels"] = {"shard": "b"}  # Moved while the other shard's Helm is at work.
    below.apply()
    eventually(
        lambda: (
            any("Another Helm process" in each["event"] for each in second.log(below.name))
            or "Another" in json.dumps(below.status())
        )
    )
    below.end_hook()
    below.installed(revision=2)
    assert second.helm_calls(below.name) == []

    below.metadata["labels"] = {"shard": "a"}
    below.apply().delete().wait("Ready", "False", "DependentsRemain")
    above.delete().gone(), below.gone(20)


def test_controllers_of_different_classes_share_a_cluster(api, new_bundle, process, second):
    first = process.ensure(flags=("--classes=helm,registry",))
    helm, plain = new_bundle(), new_bundle()
    plain.define({"manifests/a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}"})
    plain.apply(provisionerClassName="core-rukpak-io-plain")
    untouched = plain.body()
    helm.apply(chart(CONFIG), dependsOn=[{"name": plain.name}]).wait("Ready", "False", "DependencyNotReady")
    assert plain.body() == untouched and not plain.events()

    second.ensure(flags=("--classes", "core-rukpak-io-plain"))
    helm.wait("Ready")
    assert [len(one.helm_calls(bundle.name)) for one in (first, second) for bundle in (helm, plain)] == [1, 0, 0, 1]

    second.stop()
    plain.delete(), helm.delete().gone()
    assert plain.body() and plain.get("ConfigMap", "a")


def test_the_metrics_show_readiness_and_actions_and_the_alerts_use_them(new_bundle, controller):
    good, bad = new_bundle().apply(chart(CONFIG)), new_bundle().apply(chart(SERVICE), {"bad": True})
    lines = [
        f'provisioner_bundle_ready{{name="{good.name}",reason="Ready"}} 1.0',
        f'provisioner_bundle_ready{{name="{bad.name}",reason="InstallFailed"}} 0.0',
        'provisioner_actions_total{action="Install",result="Failed"}',
        'provisioner_action_seconds_count{action="Install"}',
        'provisioner_leader{shard="bundle-provisioner"} 1.0',
    ]

    def scrape():
        text = controller.metrics()
        assert [each for each in lines if each not in text] == []
        return text

    exported = {line.split("{")[0].split()[0] for line in eventually(scrape).splitlines()}
    not_of_a_hub = r"provisioner_(?!set_|member_)\w+"  # test_alerts.py runs a hub for the others.
    assert set(re.findall(not_of_a_hub, (assets.CONFIG / "prometheus/alerts.yaml").read_text())) <= exported


def test_the_command_and_the_kustomization_give_the_same_objects(api):
    def printed(*flags):
        output = subprocess.check_output([sys.executable, "-m", "provisioner", "manifests", *flags])
        return {each["kind"]: each for each in yaml.safe_load_all(output)}

    assert printed() == {
        each["kind"]: each for each in yaml.safe_load_all(api.kubectl("kustomize", assets.CONFIG).stdout)
    }
    shard = printed("--image", "r.example/p:1", "--shard-selector", "shard=a")["Deployment"]
    [container] = shard["spec"]["template"]["spec"]["containers"]
    assert (container["image"], container["args"][-1]) == ("r.example/p:1", "--shard-selector=shard=a")
    assert shard["spec"]["selector"] != printed()["Deployment"]["spec"]["selector"]
