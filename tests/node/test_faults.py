"""Each fault's cause reaches Ready, and Ready returns when the fault goes."""

import pytest

from tests.support.bundles import Bundle, named
from tests.support.faults import FAULTS
from tests.support.waiting import eventually
from tests.support.web import Web

TOGETHER = [name for name, fault in FAULTS.items() if not fault.alone]


@pytest.fixture(scope="module")
def broken(api):
    """All at once, because each takes some seconds of waiting."""
    with Web() as web:
        bundles = {name: FAULTS[name].start(Bundle(api, web, named()).make_namespace()) for name in TOGETHER}
        yield bundles
        for bundle in bundles.values():
            bundle.delete()


@pytest.mark.parametrize("name", TOGETHER)
def test_ready_names_the_cause(broken, name):
    stuck = name == "stuck hook"  # Helm is still waiting for it.
    reason = {"stuck hook": "Installing", "failed hook": "InstallFailed"}.get(name, "Unhealthy")
    print(broken[name].wait("Ready", "Unknown" if stuck else "False", reason, FAULTS[name].saying))


def test_the_messages_do_not_churn(api, broken):
    steady = [each for name, each in broken.items() if "hook" not in name]  # Those are retried.

    def restarts():
        [pod] = api.list("Pod", broken["crash loop"].namespace)
        return pod["status"]["containerStatuses"][0]["restartCount"]

    before, count = [(each.body()["metadata"]["resourceVersion"], each.status()) for each in steady], restarts()
    eventually(lambda: restarts() >= count + 2)
    assert [(each.body()["metadata"]["resourceVersion"], each.status()) for each in steady] == before


def test_removing_each_fault_brings_ready(broken):
    for name, bundle in broken.items():
        FAULTS[name].remedy(bundle)
    for bundle in broken.values():
        bundle.wait("Ready", timeout=150)


@pytest.mark.parametrize("name", [name for name in FAULTS if name not in TOGETHER])
@pytest.mark.slow
def test_a_fault_of_the_whole_node(bundle, name):
    fault = FAULTS[name]
    try:
        print(fault.start(bundle).wait("Ready", "False", "Unhealthy", fault.saying))
    finally:
        fault.remedy(bundle)
    bundle.wait("Ready")
    bundle.delete().gone()
