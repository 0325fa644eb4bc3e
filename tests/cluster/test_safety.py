"""Crashes, slow hooks and other people's releases."""

import subprocess

import pytest

from tests.support import charts
from tests.support.charts import CONFIG, VOLUME, chart, hook
from tests.support.controller import is_running
from tests.support.waiting import eventually


def kill_during_hook(controller, bundle, expected, other_than=None):
    uid = bundle.running_hook(other_than=other_than)
    pid, _ = controller.helm_calls(bundle.name)[-1]
    assert is_running(pid)
    controller.kill()
    eventually(lambda: not is_running(pid), timeout=10)
    assert list(bundle.revisions().values())[-1] == expected
    controller.restart()
    return uid


def test_sigkill_during_install_upgrade_and_uninstall_converges(bundle, either_helm):
    # With an hour's timeout, only an unlock that does not wait can pass.
    bundle.apply(chart(VOLUME, CONFIG, hook("post-install,post-upgrade,pre-delete")), timeout="1h")
    killed = kill_during_hook(either_helm, bundle, "pending-install")
    volume = bundle.uid("PersistentVolumeClaim", "data")
    ended = bundle.end_hook(other_than=killed)
    bundle.installed(revision=2)

    bundle.apply(values="greeting: second")
    killed = kill_during_hook(either_helm, bundle, "pending-upgrade", other_than=ended)
    ended = bundle.end_hook(other_than=killed)
    bundle.installed(revision=4)
    assert bundle.greeting() == "second"
    assert bundle.uid("PersistentVolumeClaim", "data") == volume

    bundle.delete()
    killed = kill_during_hook(either_helm, bundle, "uninstalling", other_than=ended)
    bundle.end_hook(other_than=killed)
    bundle.gone()
    assert bundle.revisions() == {}
    assert bundle.get("ConfigMap", "settings") is None


def test_sigterm_leaves_no_helm_and_no_lock(bundle, controller):
    bundle.apply(chart(CONFIG, hook("post-install"))).running_hook()
    [(pid, _)] = controller.helm_calls(bundle.name)
    controller.stop()
    assert controller.process.returncode == 0
    assert not is_running(pid)
    assert bundle.revisions() == {1: "failed"}


def test_a_newer_spec_waits_for_the_running_action_whose_log_grows(bundle, controller):
    bundle.apply(chart(CONFIG, hook("post-install")))
    bundle.wait("Installed", "Unknown", "Installing")
    bundle.wait("Reconciling", "True", "Installing")
    bundle.wait("HelmLog", "Unknown", "Install", "waiting for resource")
    assert any("waiting for resource" in each["event"] for each in controller.log(bundle.name))
    bundle.apply(values="greeting: newer")
    bundle.end_hook()
    bundle.installed(revision=2)
    assert bundle.revisions() == {1: "superseded", 2: "deployed"}
    assert bundle.greeting() == "newer"


def test_slow_hooks_do_not_hold_up_other_bundles(new_bundle, process):
    process.ensure(flags=("--concurrency=1",))
    slow = [new_bundle().apply(chart(hook("pre-install"))) for _ in range(3)]
    for each in slow:
        each.running_hook()
    new_bundle().apply(chart(CONFIG)).wait("Ready")
    for each in slow:
        each.wait("Installed", "Unknown")
        each.end_hook()
        each.installed(revision=1)


def test_a_persons_lock_is_respected_until_the_timeout(api, bundle, controller, tmp_path):
    bundle.apply(chart(CONFIG), timeout="1h").installed()
    long_ago = {"metadata": {"labels": {"modifiedAt": "1000"}}}  # The person's revision inherits this label.
    api.patch("Secret", f"sh.helm.release.v1.{bundle.name}.v1", bundle.namespace, long_ago)
    folder = charts.write(chart(CONFIG, hook("pre-upgrade")), tmp_path)
    with subprocess.Popen(api.helm_command("upgrade", bundle.name, folder, "-n", bundle.namespace)) as person:
        try:
            bundle.running_hook()
        finally:
            person.kill()
    controller.restart()
    bundle.apply(values="greeting: ours").wait("Installed", "Unknown", saying="Another Helm process holds the release")
    assert bundle.revisions() == {1: "deployed", 2: "pending-upgrade"}
    bundle.apply(timeout="5s").installed(revision=3)
    assert bundle.revisions()[2] == "failed"


def test_a_manual_upgrade_is_brought_back_to_the_spec(bundle, controller, tmp_path):
    bundle.apply(chart(CONFIG)).installed()
    bundle.helm("upgrade", bundle.name, charts.write(chart(CONFIG), tmp_path), "--set", "greeting=manual")
    bundle.installed(revision=3)
    assert bundle.greeting() == "hello"


def test_a_release_that_we_did_not_make_is_left_untouched(bundle, controller, tmp_path):
    bundle.helm("install", bundle.name, charts.write(chart(CONFIG), tmp_path), "--set", "greeting=theirs")
    bundle.apply(chart(CONFIG)).wait("Installed", "False", "InstallFailed", ["already exists", "left untouched"])
    bundle.delete().gone()
    assert bundle.revisions() == {1: "deployed"}
    assert bundle.greeting() == "theirs"

    bundle.apply().wait("Installed", "False")
    bundle.helm("uninstall", bundle.name)
    bundle.wait("Ready")


def test_a_failed_uninstall_says_how_to_get_out(bundle, controller):
    bundle.apply(chart(CONFIG, hook("pre-delete"))).installed()
    bundle.delete().end_hook(phase="Failed")
    bundle.wait("Ready", "False", "UninstallFailed", "spec.helm.disableHooks")
    assert bundle.greeting() == "hello"
    bundle.apply(helm={"disableHooks": True}).gone()


def test_text_before_helms_json_is_still_a_success(bundle, process):
    process.ensure(before_helm='[ "$1" = version ] || echo "Pulled: {not json}"')
    bundle.apply(chart(CONFIG, notes="the notes")).wait("Ready")
    assert bundle.wait("ReleaseNotes") == "the notes"


@pytest.mark.slow
def test_a_change_after_the_watches_were_reset_is_reconciled(api, new_bundle, controller):
    changed, deleted = (new_bundle().apply(chart(CONFIG)) for _ in range(2))
    changed.installed(), deleted.installed()
    services = api.sandbox.services
    services.stop("kube-apiserver")
    services.resume("kube-apiserver")
    services.wait("kube-apiserver", lambda: api.sandbox.answers("/readyz"))
    changed.apply(values="greeting: after").installed(revision=2)
    deleted.delete().gone()
    changed.helm("uninstall", changed.name)
    changed.installed(revision=1)
    assert all({"timestamp", "level", "event"} <= each.keys() for each in controller.log())
    assert (controller.folder / "stderr").read_text() == ""
