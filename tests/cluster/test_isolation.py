"""What one bundle costs, in slots, memory and requests, is its own."""

import pytest

from provisioner.cluster.request_share import PARALLEL_FOR_A_BUNDLE, PARALLEL_REQUESTS
from tests.support.charts import CONFIG, chart, hook, marker
from tests.support.controller import Holds, is_running
from tests.support.slow_group import SlowGroup
from tests.support.waiting import eventually

STUCK = chart(CONFIG, hook("pre-install"))
DOUBLING = '{{ $text := "x" }}{{ range until 31 }}{{ $text = print $text $text }}{{ end }}'
AT_ONE_STROKE = '{{ $text := repeat 2000000000 "x" }}'


@pytest.fixture
def holds(process):
    return Holds(process.folder)


@pytest.fixture
def controller(process, holds):
    flags = ("--concurrency=1", "--max-waiting=2", "--max-helm-memory-mib=200")
    return process.ensure(flags=flags, before_helm=holds.script)


@pytest.mark.slow
def test_an_install_starts_beside_68_stuck_hooks(api, new_bundle, process):
    process.ensure()
    first = new_bundle()
    stuck = [new_bundle(namespace=first.namespace, make_namespace=False) for _ in range(68)]
    for bundle in stuck:
        bundle.apply(chart(hook("pre-install", bundle.name)))
    eventually(lambda: len(api.list("Pod", first.namespace)) == 68, timeout=240)

    first.apply(chart(CONFIG, hook("post-install"))).end_hook()
    first.wait("Ready")
    process.kill()


def test_an_install_ends_while_the_requests_to_a_slow_api_group_still_wait(api, bundle, new_bundle, process):
    process.ensure()
    with SlowGroup(api, bundle.name) as group:
        slow = [bundle.apply(group.chart(100)), *(new_bundle().apply(group.chart(8)) for _ in range(4))]
        for installed in slow:
            installed.wait("Ready", timeout=120)
        group.slow_down(seconds=25)
        for installed in slow:
            installed.apply(drift={"mode": "Disabled"})  # The check of health then reads all the objects itself.
        eventually(lambda: group.held >= PARALLEL_REQUESTS)

        new_bundle().apply(chart(CONFIG)).wait("Ready")
        assert group.answered_late < PARALLEL_FOR_A_BUNDLE  # The API server's own cache may have had a few.


@pytest.fixture
def full(new_bundle, controller):
    """As many Helm processes wait for a hook as may."""
    stuck = [new_bundle().apply(STUCK) for _ in range(2)]
    for bundle in stuck:
        bundle.running_hook()
    return stuck


def test_past_the_limit_of_waiting_only_a_chart_that_would_wait_is_queued(new_bundle, bundle, controller, full):
    bundle.apply(STUCK).wait("Ready", "Unknown", "Installing", saying=("Queued", "--max-waiting"))
    assert (bundle.revisions(), bundle.status().get("history")) == ({}, None)
    new_bundle().apply(chart(CONFIG, marker("pre-install"), hook("pre-upgrade"), hook("test", "test"))).wait("Ready")
    assert len(controller.helm_calls(bundle.name)) == 1

    full[0].end_hook()
    bundle.end_hook()
    bundle.wait("Ready")
    assert bundle.revisions() == {1: "deployed"}


def test_a_bundle_that_is_queued_for_its_hook_goes_on_without_the_hook(bundle, full):
    bundle.apply(STUCK).wait("Ready", "Unknown", saying="--max-waiting")
    bundle.apply(helm={"disableHooks": True}).wait("Ready")


def test_every_bundle_in_a_long_line_says_that_it_is_queued(new_bundle, bundle, controller, holds):
    holds.hold(bundle).apply(chart(CONFIG))
    eventually(lambda: controller.helm_calls(bundle.name))
    line = [new_bundle(namespace=bundle.namespace, make_namespace=False) for _ in range(24)]
    for queued in line:
        holds.hold(queued).apply(chart(CONFIG.replace("settings", queued.name)))

    def is_told(queued):  # A Helm that gets nowhere makes way after a while, so the first may have started.
        return controller.helm_calls(queued.name) or "--concurrency" in (queued.condition("Ready") or {}).get(
            "message", ""
        )

    eventually(lambda: all(map(is_told, line)))
    assert "Queued" not in bundle.condition("Ready")["message"]
    controller.kill()


@pytest.mark.parametrize("greed", [DOUBLING, AT_ONE_STROKE], ids=["doubling", "at one stroke"])
def test_a_template_that_exhausts_memory_is_stopped_at_the_limit(bundle, controller, greed):
    bundle.apply(chart(CONFIG)).wait("Ready")
    bundle.apply(chart(greed + CONFIG)).wait("Ready", "False", "UpgradeFailed", ("200 MiB", "--max-helm-memory-mib"))
    assert bundle.revisions() == {1: "deployed"}
    assert not is_running(controller.helm_calls(bundle.name)[1][0])


def test_an_error_of_many_megabytes_is_left_out(bundle, controller):
    bundle.apply(chart('{{ fail (repeat 5000000 "x") }}')).wait("Ready", "False", "InstallFailed", "over 2 MiB")


def test_a_newer_spec_that_waits_for_a_running_hook_is_mentioned(bundle, controller):
    bundle.apply(STUCK).running_hook()
    bundle.apply(values={"greeting": "new"})
    eventually(lambda: "a newer spec or a deletion waits" in (bundle.condition("Ready") or {}).get("message", ""))
    bundle.end_hook()
    assert "newer spec" not in bundle.wait("Ready")
