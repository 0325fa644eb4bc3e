"""The driver, installed by its BundleDeployment, under a real kubelet and containerd."""

import json
from contextlib import contextmanager

import pytest
import yaml

from provisioner.api.names import REMOVE_IN_USE
from tests.support.node_access import runtime_spec
from tests.support.pods import EVERY_CPU, REPORT, Pods, check_pinning, claims_table, container, plugin_pods
from tests.support.waiting import eventually


@pytest.fixture(scope="module", params=["grouped", "individual"])
def mode(request):
    return request.param


@pytest.fixture
def driver(installed):
    installed.configure()
    eventually(installed.is_ready)
    return installed


@pytest.fixture
def pods(api, driver):
    with Pods(api) as pods:
        yield pods


@pytest.fixture
def pods_in_mode(api, installed, mode):
    installed.configure(**({"cpuDeviceMode": mode} if mode == "individual" else {}))
    eventually(lambda: ("cpudev000" in installed.devices()) == (mode == "individual"))
    with Pods(api, mode) as pods:
        yield pods


def restart(api, service):
    api.sandbox.node_services.stop(service)
    api.sandbox.node_services.resume(service)


def test_a_claim_has_its_cpus_alone_until_it_is_released(pods_in_mode):
    check_pinning(pods_in_mode)


def test_the_scheduler_places_no_claim_that_would_empty_the_shared_pool(pods_in_mode):
    first = pods_in_mode.start(pods_in_mode.claim(len(EVERY_CPU) - 1)).running()
    second = pods_in_mode.start(pods_in_mode.claim())
    eventually(lambda: "cannot allocate all claims" in claims_table(first.api)[second.name]["state"])
    assert "nodeName" not in second.body()["spec"]
    first.delete()
    assert len(second.running().first_cpus()) == 1


def test_a_crashed_container_gets_the_same_cpus_and_a_forged_variable_gets_none(api, driver, pods):
    own = frozenset([max(EVERY_CPU)])
    claim = pods.claim(cpuset=str(max(own)))
    crashing = container(script=f"{REPORT}; until rm /dev/shm/crash 2>/dev/null; do sleep 0.1; done; exit 1")
    pinned = pods.start(claim, crashing).running()
    assert pinned.first_cpus() == own
    variables = [{"name": f"DRA_CPUSET_{uid}", "value": str(max(own))} for uid in (claim["uid"], "made-up")]
    assert pods.start(main=container(env=variables)).running().first_cpus() == EVERY_CPU - own
    assert pods.start(claim).running().first_cpus() == own, "a second pod that really has the claim"

    pinned.run("touch /dev/shm/crash")
    eventually(lambda: pinned.restarts() == 1)
    assert pinned.running().first_cpus() == own
    assert 'cpu_driver_cpus{pool="exclusive"} 1.0' in driver.get_text("/metrics")
    assert all({"timestamp", "level", "event"} <= json.loads(each).keys() for each in driver.pod().log().splitlines())


def test_a_restart_between_prepare_and_start_gives_nothing_away(driver, pods):
    gate = container("gate", "until [ -e /dev/shm/go ]; do sleep 0.1; done")
    waiting = pods.start(pods.claim(cpuset="0"), initContainers=[gate]).running("initContainerStatuses")
    driver.restart()
    assert pods.start().running().first_cpus() == waiting.cpus("gate") == EVERY_CPU - {0}
    assert list(json.loads(driver.get_text("/claims")).values()) == ["0"]
    waiting.api.kubectl("exec", waiting.name, "-c", "gate", "--", "touch", "/dev/shm/go", check=False)
    assert waiting.running().first_cpus() == {0}


def test_a_container_that_starts_while_the_driver_is_down_is_put_right(api, driver, pods):
    pinned = pods.start(pods.claim()).running()
    driver.configure(nodeSelector={"no": "node"})
    eventually(lambda: not plugin_pods(api))
    stray = pods.start().running()
    assert stray.first_cpus() == EVERY_CPU
    driver.configure()
    eventually(lambda: stray.cpus() == EVERY_CPU - pinned.first_cpus())
    assert pinned.cpus() == pinned.first_cpus()


def test_an_upgrade_leaves_a_pinned_pod_alone_and_the_mode_waits_for_it(driver, pods):
    pinned, old = pods.start(pods.claim()).running(), driver.pod().name
    driver.configure(cpuDeviceMode="individual")
    assert driver.pod().name != old
    assert (pinned.restarts(), pinned.cpus()) == (0, pinned.first_cpus())
    assert driver.devices() == ["cpudevmachine"]
    driver.wait("Ready", saying="the new settings wait on the node sandbox until its claims are released")
    assert "`count: 4`" in driver.condition("ReleaseNotes")["message"]
    pinned.delete()
    eventually(lambda: "cpudev000" in driver.devices() and not driver.condition("Warning"))


@pytest.mark.slow
def test_it_goes_on_after_restarts_of_the_kubelet_and_containerd_and_lost_slices(api, driver, pods):
    pinned = pods.start(pods.claim()).running()
    for disturb in (
        lambda: api.kubectl("delete", "resourceslices", "--all", "--wait=false"),
        lambda: restart(api, "kubelet"),
    ):
        old = {each["metadata"]["uid"] for each in api.list("ResourceSlice")}
        disturb()
        eventually(lambda old=old: {each["metadata"]["uid"] for each in api.list("ResourceSlice")} - old)
    restart(api, "containerd")
    eventually(lambda: driver.pod().log().count("Synchronized with the runtime") == 2)
    assert (pinned.restarts(), pinned.cpus()) == (0, pinned.first_cpus())
    pinned.delete()
    check_pinning(pods)


def test_a_damaged_state_file_stops_the_driver_until_it_is_deleted(api, driver, pods):
    pinned = pods.start(pods.claim(cpuset="0")).running()
    state = api.sandbox.kubelet_root / "plugins/dra.cpu/state.json"
    state.write_text(state.read_text()[:40])
    driver.restart(ready=False)
    eventually(lambda: "state.json is damaged" in driver.get_text("/readyz"))
    assert not driver.is_ready()

    state.unlink()
    eventually(driver.is_ready)
    assert list(json.loads(driver.get_text("/claims")).values()) == ["0"]
    assert pinned.cpus() == {0}


def test_a_stale_state_file_neither_unpins_a_pod_nor_keeps_a_dead_claim(api, driver, pods):
    dead = pods.start(pods.claim(cpuset="0")).running()
    state = api.sandbox.kubelet_root / "plugins/dra.cpu/state.json"
    stale = state.read_text()
    dead.delete()
    claim = pods.claim(cpuset="1")
    pinned = pods.start(claim).running()

    state.write_text(stale)
    driver.restart()

    assert json.loads(driver.get_text("/claims")) == {claim["uid"]: "1"}
    assert (pinned.cpus(), pods.start().running().first_cpus()) == ({1}, EVERY_CPU - {1})


def test_local_memory_is_bound_and_upstreams_metrics_count_the_claim(api, driver, pods):
    pinned, other = pods.start(pods.claim(memory="local")).running(), pods.start().running()
    # With one NUMA node, the cgroup would look the same either way.
    assert [runtime_spec(pod)["linux"]["resources"]["cpu"].get("mems") for pod in (pinned, other)] == ["0", None]
    assert {"dra_cpu_allocated_cpus 1.0", "dra_cpu_resource_claims_active 1.0"} <= set(
        driver.get_text("/metrics").split("\n")
    )


def test_the_deletion_waits_for_a_held_claim_and_names_its_pod(api, driver, pods):
    pinned = pods.start(pods.claim()).running()
    driver.delete().wait("Ready", "False", "StillInUse", f"pod default/{pinned.name}")
    assert pinned.cpus() == pinned.first_cpus() and driver.is_ready()
    pinned.delete()
    driver.gone()


@pytest.mark.slow
def test_the_deletion_goes_on_if_someone_insists_and_the_pod_keeps_its_cpu(api, driver, pods):
    pinned = pods.start(pods.claim()).running()
    driver.delete().wait("Ready", "False", "StillInUse", REMOVE_IN_USE)
    api.kubectl("annotate", "bd", driver.name, f"{REMOVE_IN_USE}=true")
    driver.gone()
    eventually(lambda: not plugin_pods(api))
    assert pinned.cpus() == pinned.first_cpus()
    driver.configure()  # The pod needs a driver to end.


def test_the_security_context_can_name_an_selinux_type(driver):
    driver.configure(securityContext={"seLinuxOptions": {"type": "spc_t"}})
    context = driver.pod().body()["spec"]["containers"][0]["securityContext"]
    assert context["seLinuxOptions"] == {"type": "spc_t"} and context["capabilities"] == {"drop": ["ALL"]}


def test_bad_reserved_cpus_are_named(installed):
    installed.configure(ready=False, reservedCPUs="4000")
    eventually(lambda: "reservedCPUs names 4000, but this node's online CPUs are" in installed.pod().log())


@contextmanager
def edited(path, text, apply):
    original = path.read_text()
    try:
        path.write_text(text)
        apply()
        yield
    finally:
        path.write_text(original)
        apply()


@pytest.mark.slow
def test_without_nri_the_pod_is_not_ready_and_says_why(api, driver):
    config = api.sandbox.containerd_config
    with edited(
        config, config.read_text().replace("disable = false", "disable = true"), lambda: restart(api, "containerd")
    ):
        eventually(lambda: "with NRI enabled" in driver.get_text("/readyz"))
        eventually(lambda: not driver.is_ready())
    eventually(driver.is_ready)


@pytest.mark.slow
def test_with_the_static_cpu_manager_the_pod_is_not_ready_and_says_why(api, driver):
    def switch():
        api.sandbox.node_services.stop("kubelet")
        (api.sandbox.kubelet_root / "cpu_manager_state").unlink()
        api.sandbox.node_services.resume("kubelet")

    config = api.sandbox.kubelet_config
    static = {**yaml.safe_load(config.read_text()), "cpuManagerPolicy": "static", "reservedSystemCPUs": "0"}
    with edited(config, yaml.safe_dump(static), switch):
        eventually(lambda: "cpuManagerPolicy is static" in driver.get_text("/readyz"), timeout=120)
        eventually(lambda: not driver.is_ready())
    eventually(driver.is_ready, timeout=120)
