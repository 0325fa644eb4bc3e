"""What objects report of themselves, and the user's own checks."""

import json

import pytest

from tests.support import kinds
from tests.support.charts import API_SERVICE, CONFIG, chart
from tests.support.faults import deployment
from tests.support.pods import play_kubelet, pods_of

pytestmark = pytest.mark.usefixtures("controller")

SERVICE = "apiVersion: v1\nkind: Service\nmetadata: {name: gate}\nspec: {ports: [{port: 443}]}"


def web(image="one", **spec):
    body = json.loads(deployment(pod={"schedulerName": "none"}))
    body["spec"]["template"]["spec"]["containers"][0]["image"] = image
    return json.dumps(body | {"spec": body["spec"] | spec}, indent=1)


def report(bundle, version, **status):
    bundle.api.patch("Toy", "one", bundle.namespace, {"status": status}, "status", version)


def test_an_unavailable_api_service_is_a_failure_unless_the_bundles_pods_are_starting(api, bundle):
    name = f"v1.{bundle.name}.example.com"
    try:
        bundle.apply(chart(API_SERVICE, SERVICE, web()))
        bundle.wait("Healthy", "False", "Progressing", f"APIService {name}: it is not available", timeout=30)
        bundle.apply(chart(API_SERVICE))
        bundle.wait("Ready", "False", "Unhealthy", [f"APIService {name}", "ServiceNotFound"], timeout=30)
    finally:  # It would spoil discovery for the other tests.
        bundle.delete().gone()
        assert not api.request("GET", f"/apis/apiregistration.k8s.io/v1/apiservices/{name}").ok


def test_a_paused_deployment_says_so_and_is_not_rolled_back(bundle):
    [pod] = pods_of(bundle.apply(chart(web()), onFailure="Rollback"), 1)
    play_kubelet(bundle, pod, started=3600)
    bundle.wait("Ready")
    bundle.apply(chart(web("two", paused=True))).installed(2)
    saying = f"Deployment {bundle.namespace}/web: it is paused, and 1 of 1 pods do not have the new template"
    bundle.wait("Healthy", saying=saying, timeout=30)
    assert bundle.status()["lastHealthyRevision"] == 2


def test_an_object_is_still_judged_when_its_version_is_no_longer_served(api, bundle):
    group = kinds.define(api, bundle, kinds.version(storage=False), kinds.version("v2"))
    bundle.apply(chart(kinds.toy(f"{group}/v1"))).wait("Ready")
    kinds.define(api, bundle, kinds.version(storage=False, served=False), kinds.version("v2"))
    report(bundle, f"{group}/v2", phase="Failed", message="its spring snapped")
    bundle.wait("Ready", "False", "Unhealthy", "its spring snapped", timeout=30)
    report(bundle, f"{group}/v2", phase="Running", message=None)
    bundle.wait("Healthy", saying=f"the cluster no longer serves {group}/v1; change the chart to {group}/v2")
    assert bundle.condition("Drifted") is None

    api.kubectl("delete", "crd", f"toys.{group}")
    bundle.wait("Ready", "False", "Unhealthy", ["Toy ", "one: "])


def test_checks_judge_objects_of_any_kind_and_follow_them(api, bundle):
    version = f"{kinds.define(api, bundle)}/v1"
    spring = {"healthy": "object.status.spring == 'wound'", "failed": "object.status.spring == 'snapped'"}
    checks = [
        {"apiVersion": version, "kind": "Toy", **spring},
        {"apiVersion": "v1", "kind": "ConfigMap", "name": "settings", "failed": "has(object.data.alarm)"},
    ]
    bundle.apply(chart(CONFIG, kinds.toy(version)), health={"checks": checks})
    bundle.wait("Ready", "False", "Progressing", "it has no status yet")
    report(bundle, version, spring="snapped")
    bundle.wait("Ready", "False", "Unhealthy", ["spec.health.checks[0].failed", 'status.spring is "snapped"'])
    report(bundle, version, spring="wound", phase="Failed")
    bundle.wait("Ready")
    api.patch("ConfigMap", "settings", bundle.namespace, {"data": {"alarm": "on"}})
    bundle.wait("Ready", "False", "Unhealthy", [f"ConfigMap {bundle.namespace}/settings", "checks[1].failed"])


def test_a_mistake_in_a_check_is_named_and_rolls_nothing_back(bundle):
    def check(**fields):
        return {"checks": [{"apiVersion": "v1", "kind": "ConfigMap", "healthy": "true", **fields}]}

    bundle.apply(chart(CONFIG), onFailure="Rollback").wait("Ready")
    bundle.apply(values={"greeting": "new"}, health=check(name="setings"))
    bundle.wait("Ready", "False", "Unhealthy", ["spec.health.checks[0] matches no object", "did you mean settings?"])
    bundle.apply(health=check(healthy="object.data = 1"), timeout="1s")
    bundle.wait("Ready", "False", "Unhealthy", "spec.health.checks[0].healthy: the expression does not compile")
    bundle.apply(health=check()).wait("Ready")
    assert bundle.revisions() == {1: "superseded", 2: "deployed"}


def test_a_failed_resource_that_is_made_anew_has_not_recovered(api, bundle):
    version = f"{kinds.define(api, bundle)}/v1"
    bundle.apply(chart(kinds.toy(version))).wait("Ready")
    report(bundle, version, phase="Failed", message="its spring snapped")
    bundle.wait("Ready", "False", "Unhealthy", "its spring snapped")
    api.delete("Toy", "one", bundle.namespace, version)
    bundle.wait("Ready", "False", "Unhealthy", ["its spring snapped", "blank"], timeout=30)
    report(bundle, version, error="no key")
    bundle.wait("Ready", "False", "Unhealthy", "no key")
    report(bundle, version, error=None)
    bundle.wait("Ready")
