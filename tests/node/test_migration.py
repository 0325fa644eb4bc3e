"""From upstream's install.yaml or chart to a BundleDeployment and back, under a pinned pod."""

import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support import old_driver
from tests.support.api import Api
from tests.support.controller import Controller
from tests.support.driver import Driver
from tests.support.plugin import Plugin
from tests.support.pods import DRIVER_SOURCE, EVERY_CPU, Pods, check_pinning, plugin_pods
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def api(start_sandbox):
    api = Api(start_sandbox(node=True, controller=False))
    yield api
    api.sandbox.down()


@pytest.fixture(scope="module")
def controller(api, tmp_path_factory):
    controller = Controller(api.sandbox, tmp_path_factory.mktemp("controller")).ensure()
    yield controller
    controller.kill()


@pytest.fixture
def driver(api, controller):
    """Without the webhook, which only makes each migration longer."""
    driver = Driver(api).define(source=DRIVER_SOURCE, values="webhook: {enabled: false}")
    yield driver
    driver.delete().gone()
    eventually(lambda: not old_driver.driver_pods(api))


def migrate(driver, *flags):
    """Return the most copies of the driver that the node had at once."""
    api, copies = driver.api, []
    plan = Plugin(api.sandbox)("migrate", *flags, "-f", "-", stdin=yaml.safe_dump(driver.manifest())).stdout
    api.kubectl("apply", "-f", "-", stdin=plan)

    def done():
        copies.append(len(old_driver.driver_pods(api)))
        return driver.status().get("adoption", {}).get("phase") == "Complete"

    eventually(done, timeout=120)
    driver.wait("Ready")
    return max(copies)


def test_a_pod_that_was_pinned_between_two_migrations_keeps_its_cpu(api, driver, tmp_path):
    old = old_driver.install(api, tmp_path / "install.yaml")
    driver.define(values="{groupBy: machine, webhook: {enabled: false}}")
    with Pods(api) as pods:
        other, first = pods.start(), pods.start(pods.claim()).running()
        migrate(driver, "--from", old)

        driver.delete()  # The way back.
        api.kubectl("annotate", "bd", driver.name, "core.rukpak.io/remove-in-use=true", check=False)
        driver.gone()
        eventually(lambda: not old_driver.driver_pods(api))
        api.kubectl("apply", "-f", old)
        old_driver.wait_until_ready(api)
        assert (first.restarts(), first.cpus()) == (0, first.first_cpus())

        first.delete()
        second = pods.start(pods.claim()).running()
        migrate(driver, "--from", old)
        assert (second.restarts(), second.cpus()) == (0, second.first_cpus())
        assert other.cpus() == EVERY_CPU - second.cpus()
        second.delete()
        eventually(lambda: other.cpus() == EVERY_CPU)


@pytest.mark.slow
def test_upstreams_helm_release_is_handed_over_in_the_mode_that_it_has(api, driver, tmp_path):
    old_driver.install_chart(api, tmp_path, driver.name, "kube-system", "--set=args.cpuDeviceMode=individual")
    old_driver.wait_until_ready(api, driver.name)
    with Pods(api, "individual") as pods:
        pinned, device_class = pods.start(pods.claim()).running(), api.uid("DeviceClass", "dra.cpu")
        assert migrate(driver) == 1
        assert (pinned.restarts(), pinned.cpus()) == (0, pinned.first_cpus())
        assert pods.start().running().first_cpus() == EVERY_CPU - pinned.cpus()
        assert "cpudev000" in driver.devices() and driver.condition("Warning") is None
        assert api.uid("DeviceClass", "dra.cpu") == device_class and old_driver.remains(api, driver.name) == []


@pytest.mark.slow
def test_a_controller_that_is_killed_at_each_step_disturbs_no_pinned_pod(api, controller, tmp_path):
    old, driver = old_driver.install(api, tmp_path / "install.yaml"), Driver(api)
    bundle = yaml.safe_dump(driver.define(source=DRIVER_SOURCE, values="groupBy: machine").manifest())
    with Pods(api) as pods:
        claim = pods.claim()
        pinned, device_class = pods.start(claim).running(), api.uid("DeviceClass", "dra.cpu")
        plan = Plugin(api.sandbox)("migrate", "--from", old, "-f", "-", stdin=bundle).stdout
        print(plan)
        assert "in place:\n#   DeviceClass dra.cpu\n" in plan and "never run `kubectl delete -f" in plan
        assert "1 node, one at a time" in plan and driver.body() is None
        replaces = yaml.safe_load(plan)["spec"]["adopt"]["replaces"]
        assert {(each["kind"], each["by"]) for each in replaces} == {
            (each, "dra-driver-cpu") for each in old_driver.REPLACED
        }

        api.kubectl("apply", "-f", "-", stdin=plan)
        seen, during, copies = set(), [], []

        def done():
            copies.append(len(old_driver.driver_pods(api)))
            status, labels = driver.status(), api.get("Node", "sandbox")["metadata"]["labels"]
            states = [value for key, value in labels.items() if key.startswith("handover.")]
            adoption = status.get("adoption", {})
            step = (adoption.get("phase"), *(each["step"] for each in adoption.get("replaced", [])), *states)
            if states and not during:
                during.extend([pods.start(claim), pods.start()])
            if adoption and step not in seen:
                seen.add(step)
                controller.kill()
                controller.restart()
            return adoption.get("phase") == "Complete"

        eventually(done, timeout=240)
        driver.wait("Ready")
        assert len(seen) >= 5
        assert max(copies) == 1 and old_driver.remains(api) == []
        assert (pinned.restarts(), pinned.cpus()) == (0, pinned.first_cpus())
        assert api.uid("DeviceClass", "dra.cpu") == device_class
        # Any change makes the kubelet try the pod again now, and not a minute later.
        api.patch("Pod", during[0].name, "default", {"metadata": {"annotations": {"sync": "now"}}})
        eventually(lambda: during[0].running().cpus() == pinned.cpus() == EVERY_CPU - during[1].running().cpus())
    with Pods(api) as pods:
        assert len(pods.start(pods.claim()).running().first_cpus()) == 1
    driver.delete().gone()
    eventually(lambda: not old_driver.driver_pods(api))


@pytest.mark.slow
def test_the_rendered_install_yaml_passes_the_charts_pinning_test(api, tmp_path):
    (tmp_path / "values.yaml").write_text("groupBy: machine")
    make = ["make", "install.yaml", f"OUTPUT={tmp_path}/install.yaml", f"VALUES={tmp_path}/values.yaml"]
    subprocess.run(
        [*make, f"BIN={Path(sys.executable).parent}", "INSTALLED="], cwd=Path(__file__).parents[2], check=True
    )
    api.kubectl("apply", "-f", tmp_path / "install.yaml")
    eventually(lambda: plugin_pods(api))[0].running()
    with Pods(api) as pods:
        check_pinning(pods)
