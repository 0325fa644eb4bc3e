"""One build of the driver on older Kubernetes versions. The other node tests run the newest."""

import os

import pytest

from provisioner.sandbox.release import VERSIONS, Release
from tests.support.api import Api
from tests.support.driver import Driver
from tests.support.pods import DRIVER_SOURCE, Pods, check_pinning, claim_body, claims_table
from tests.support.waiting import eventually

SERVED = {31: ["v1alpha3"], 32: ["v1beta1"], 33: ["v1beta2", "v1beta1"], 34: ["v1"]}


@pytest.mark.parametrize("minor", SERVED if os.environ.get("ALL_VERSIONS") else [min(SERVED)])
def test_one_build_pins_a_pod_and_checks_claims(start_sandbox, minor):
    api = Api(start_sandbox(node=True, release=Release(VERSIONS[minor])))
    assert api.request("GET", "/version").json()["gitVersion"] == f"v{VERSIONS[minor]}"
    driver = Driver(api).configure()
    assert f"apiVersion: resource.k8s.io/{SERVED[minor][0]}\n" in driver.helm("get", "manifest", driver.name)
    mode = "grouped" if minor >= 34 else "individual"
    for version in SERVED[minor]:
        bad = claim_body("bad", mode=mode, version=version, cpuset="5-2")
        path = api.path("ResourceClaim", "", "default", bad["apiVersion"])
        eventually(lambda bad=bad, path=path: "cpuConfig.cpuset" in api.request("POST", path, bad, dryRun="All").text)
    with Pods(api, mode, SERVED[minor][-1]) as pods:
        check_pinning(pods)
        pinned = pods.start(pods.claim(policy="packed")).running()
        assert claims_table(api)[pinned.name]["cpus"] == str(*pinned.first_cpus())
    api.sandbox.down()


@pytest.mark.parametrize(
    ("release", "advice"),
    [
        (Release(VERSIONS[30]), ["needs Kubernetes 1.31 or later, and this cluster is 1.30"]),
        (Release(VERSIONS[31], dra=False), ["DynamicResourceAllocation=true", "resource.k8s.io/v1alpha3=true"]),
    ],
    ids=["too old", "off"],
)
@pytest.mark.slow
def test_without_usable_dra_the_status_says_what_to_turn_on(start_sandbox, release, advice):
    api = Api(start_sandbox(release=release))
    driver = Driver(api).define(source=DRIVER_SOURCE).apply()
    driver.wait("Ready", "False", "InstallFailed", advice)
    assert driver.revisions() == {}
    api.sandbox.down()
