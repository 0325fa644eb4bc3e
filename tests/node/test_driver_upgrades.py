"""A pin, and the meaning of a claim, outlast an upgrade of the driver and one of the cluster."""

import json
import subprocess
import sys
from dataclasses import dataclass

import pytest

from provisioner.sandbox.release import Release
from tests.support import charts, released
from tests.support.api import Api
from tests.support.driver import Driver
from tests.support.node_access import import_released_image
from tests.support.pods import EVERY_CPU, Pods, claim_body
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

GATE = "DRAConsumableCapacity"


@dataclass(frozen=True)
class WithoutTheGate(Release):
    @property
    def gates(self):
        return [gate for gate in super().gates if gate != GATE]


@pytest.fixture(scope="module")
def api(start_sandbox):
    api = Api(start_sandbox(node=True, release=WithoutTheGate()))
    yield api
    api.sandbox.down()


def turn_the_gate_on(api):
    services = api.sandbox.node_services
    for name in ("kube-apiserver", "kube-scheduler"):
        argv = json.loads((services.folder / f"{name}.json").read_text())["argv"]
        if Release().gates_flag not in argv:
            services.stop(name)
            services.start(name, [*argv, Release().gates_flag])
            services.wait(name, lambda: api.sandbox.answers("/readyz"))


def test_a_claim_keeps_its_meaning_when_the_gate_is_turned_on(api):
    driver = Driver(api).configure()
    api.kubectl("apply", "--filename=-", stdin=json.dumps(claim_body("four", 4)))
    argv = [sys.executable, "-m", "driver", "claims", f"--kubeconfig={api.sandbox.kubeconfig}"]
    assert (
        "default/four was written with capacity.requests" in subprocess.run(argv, capture_output=True).stderr.decode()
    )

    turn_the_gate_on(api)
    driver.configure(logLevel="debug")

    assert "asks for four CPUs with `count: 4`" in driver.condition("ReleaseNotes")["message"]
    assert driver.devices()[0] == "cpudev000"
    with Pods(api, "individual") as pods:
        assert len(pods.start(pods.claim(1)).running().first_cpus()) == 1
    driver.delete().gone()


@pytest.mark.parametrize("mode", ["individual", "grouped"])
def test_a_pinned_pod_keeps_its_cpu_through_the_upgrade_from_the_last_release(api, web, tmp_path, mode):
    turn_the_gate_on(api)
    import_released_image(api.sandbox, tmp_path, "localhost/bundle-provisioner:released")
    folder = released.tree() / "bundles/dra-driver-cpu"
    files = {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}
    state = api.sandbox.kubelet_root / "plugins/dra.cpu/state.json"
    state.unlink(missing_ok=True)
    driver = Driver(api)
    driver.web = web
    values = {"cpuDeviceMode": mode, "groupBy": "machine", "webhook": {"enabled": False}}
    driver.apply(charts.tgz(files), values | {"image": {"tag": "released"}}).wait("Ready", timeout=120)

    with Pods(api, mode) as pods:
        # The last CPU is the one that today's driver would not offer.
        own, claim = frozenset([max(EVERY_CPU)]), claim_body("last", 1, mode, cpuset=str(max(EVERY_CPU)))
        if mode == "individual":
            last = {"cel": {"expression": f"device.attributes['dra.cpu'].cpuID == {max(own)}"}}
            claim["spec"]["devices"]["requests"][0]["exactly"]["selectors"] = [last]
        pinned, other = pods.start(api.apply(claim)["metadata"]).running(), pods.start().running()
        before = json.loads(state.read_text())
        assert "kept" not in before and pinned.first_cpus() == own

        driver.configure(**values)

        after = json.loads(state.read_text())
        assert "kept" in after and after["claims"] == before["claims"] and not driver.condition("Warning")
        assert (pinned.restarts(), pinned.cpus(), other.cpus()) == (0, own, EVERY_CPU - own)
        assert pods.start().running().first_cpus() == EVERY_CPU - own
        pinned.delete()
        eventually(lambda: other.cpus() == EVERY_CPU)
        assert len(pods.start(pods.claim()).running().first_cpus()) == 1
    api.delete("ResourceClaim", "last", "default")
    driver.delete().gone()
