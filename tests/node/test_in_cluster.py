"""The controller as pods, from its own manifests."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from provisioner.sandbox.images import project_image
from tests.support.api import Api
from tests.support.bundles import Bundle, named
from tests.support.charts import CLUSTER_ROLE, hook
from tests.support.driver import Driver
from tests.support.plugin import Plugin
from tests.support.pods import Pod, Pods
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def api(start_sandbox):
    api = Api(start_sandbox(node=True, controller=False))
    text = subprocess.check_output(
        [sys.executable, "-m", "provisioner", "manifests", "--image", project_image()], text=True
    )
    assert "PodSecurity" not in api.kubectl("apply", "-f", "-", stdin=text).stderr
    api.kubectl("scale", "-n", "rukpak-system", "deployment/bundle-provisioner", "--replicas=2")
    yield api
    api.sandbox.down()


@pytest.fixture(autouse=True)
def both_ready(api):
    eventually(
        lambda: api.get("Deployment", "bundle-provisioner", "rukpak-system")["status"].get("readyReplicas") == 2, 120
    )


def from_config_maps(api, template):
    bundle = Bundle(api, None, named()).make_namespace()
    files = {"": {"Chart.yaml": "apiVersion: v2\nname: app\nversion: 1.0.0"}, "templates": {"a.yaml": template}}
    for path, data in files.items():
        api.apply(
            {"kind": "ConfigMap", "metadata": {"name": bundle.name + path, "namespace": "rukpak-system"}, "data": data}
        )
    maps = [{"configMap": {"name": bundle.name + path}, "path": path} for path in files]
    return bundle.define(source={"type": "configMaps", "configMaps": maps}, timeout="1h")


def helm_processes(release):
    """The node's processes are visible from the host. A child that Helm has just forked is not another Helm."""
    parents = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            argv = (folder / "cmdline").read_text(errors="replace").split("\0")
            if argv[0].endswith("/helm") and release in argv:
                parents[folder.name] = (folder / "stat").read_text().rpartition(") ")[2].split()[1]
    return {pid for pid, parent in parents.items() if parent not in parents}


def test_it_installs_the_driver_and_its_log_can_be_read(api):
    driver = Driver(api).configure()
    with Pods(api) as pods:
        assert len(pods.start(pods.claim()).running().first_cpus()) == 1
    assert "Install succeeded" in Plugin(api.sandbox)("logs", driver.name).stdout


def test_its_helm_acts_as_the_bundles_account(api):
    bundle = (
        from_config_maps(api, '{{ $_ := lookup "v1" "Secret" "kube-system" "" }}' + CLUSTER_ROLE).restrict().apply()
    )
    bundle.wait("Ready", "False", "InstallFailed", ["deployer", "cannot list resource"])


@pytest.mark.parametrize("signal", ["KILL", "STOP"])
def test_losing_the_leader_never_leaves_two_helms_on_a_release(api, signal):
    bundle = from_config_maps(api, hook("pre-install")).apply()
    first_hook, [first] = bundle.running_hook(), helm_processes(bundle.name)
    leader = Pod(
        api, api.get("Lease", "bundle-provisioner", "rukpak-system")["spec"]["holderIdentity"], "rukpak-system"
    )
    script = f"kill -{signal} $(pidof provisioner)"
    api.kubectl("exec", "-n", leader.namespace, leader.name, "--", "sh", "-c", script, check=False)
    counts = []

    def taken_over():
        counts.append(len(now := helm_processes(bundle.name)))
        return now - {first}

    eventually(taken_over)
    assert max(counts) == 1
    bundle.end_hook(other_than=first_hook)
    bundle.installed(revision=2)
