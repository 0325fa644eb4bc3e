"""The driver's webhook and admission policy, called by a real API server."""

import base64
import json
import threading

import pytest

from provisioner import assets
from tests.support.pods import Pod, Pods, claim_body, claims_table
from tests.support.waiting import eventually

END = b"-----END CERTIFICATE-----"
TYPO = {"apiVersion": "v1alpha1", "cpuConfg": {}}


def apply(api, body):
    """kubectl's complaint, or "" if the object would be admitted."""
    return api.kubectl("apply", "--dry-run=server", "-f", "-", stdin=json.dumps(body), check=False).stderr


def webhook_pods(api):
    found = api.list("Pod", "kube-system", labelSelector="app.kubernetes.io/component=webhook")
    return [Pod(api, each["metadata"]["name"], "kube-system") for each in found]


@pytest.fixture
def driver(api, installed):
    installed.configure()
    eventually(lambda: "unknown field" in apply(api, claim_body("c", parameters=TYPO)))
    return installed


def test_bad_parameters_are_denied_with_their_path_and_cause(api, driver):
    path = "spec.devices.config[0].opaque.parameters"
    denial = apply(api, claim_body("c", cpuset="5-2"))
    assert f"{path}.cpuConfig.cpuset: " in denial and "5-2" in denial
    assert f'{path}.cpuConfg: unknown field; did you mean "cpuConfig"?' in apply(api, claim_body("c", parameters=TYPO))
    assert apply(api, claim_body("c", policy="spread")) == ""
    assert apply(api, claim_body("c", parameters=TYPO, driver="gpu.example.com")) == ""

    claim = claim_body("c", policy="sprad", cpus="1")
    denial = apply(api, {**claim, "kind": "ResourceClaimTemplate", "spec": {"spec": claim["spec"]}})
    assert f"spec.{path}.cpuConfig.policy" in denial and f"spec.{path}.cpuConfig.cpus:" in denial
    config = claim_body("c", cpuset="1")["spec"]["devices"]["config"]
    denial = apply(api, {**claim, "kind": "DeviceClass", "metadata": {"name": "c"}, "spec": {"config": config}})
    assert "spec.config[0].opaque.parameters.cpuConfig.cpuset: a DeviceClass" in denial


@pytest.mark.slow
def test_the_webhook_answers_through_two_upgrades_and_a_new_certificate(api, driver):
    def certificate():
        return driver.get("Secret", "dra-driver-cpu-webhook-tls")["data"]["tls.crt"]

    answers, done = [], threading.Event()

    def keep_asking():
        while not done.wait(0.1):
            body = claim_body("c", parameters=TYPO)
            answers.append(api.request("POST", api.path("ResourceClaim", "", "default"), body, dryRun="All").text)

    first, asking = certificate(), threading.Thread(target=keep_asking)
    asking.start()
    try:
        driver.configure(webhook={"resources": {"requests": {"cpu": "11m"}}})
        driver.configure()
        assert certificate() == first
        [pod] = eventually(lambda: len(pods := webhook_pods(api)) == 1 and pods)
        driver.configure(webhook={"certificateGeneration": 2})
        assert certificate() != first
        api.patch("Pod", pod.name, "kube-system", {"metadata": {"annotations": {"sync": "now"}}})  # Else a minute.
        eventually(lambda: pod.log().count("Loaded the certificate") == 2, timeout=120)
    finally:
        done.set()
        asking.join()
    assert answers and [each for each in answers if "unknown field" not in each] == []

    # Trusting only the new authority makes the API server connect anew, and shows which certificate is served.
    name = "dra-driver-cpu-webhook"
    [hook] = api.get("ValidatingWebhookConfiguration", name)["webhooks"]
    newest = base64.b64decode(hook["clientConfig"]["caBundle"]).partition(END)[0] + END
    hook["clientConfig"]["caBundle"] = base64.b64encode(newest).decode()
    hook["name"] = "new.dra.cpu"
    api.apply({"kind": "ValidatingWebhookConfiguration", "metadata": {"name": "a-new-only"}, "webhooks": [hook]})
    try:
        eventually(lambda: '"new.dra.cpu" denied' in apply(api, claim_body("c", parameters=TYPO)))
    finally:
        api.delete("ValidatingWebhookConfiguration", "a-new-only")
    assert pod.restarts() == 0


def test_an_outage_blocks_only_new_objects_with_our_parameters(api, driver):
    claim = api.apply(claim_body("earlier", policy="spread"))["metadata"]
    driver.configure(webhook={"replicas": 0})
    eventually(lambda: "failed calling webhook" in apply(api, claim_body("c", policy="spread")))
    assert apply(api, claim_body("c", parameters=TYPO, driver="gpu.example.com")) == ""
    assert apply(api, claim_body("c")) == ""
    with Pods(api) as pods:
        assert len(pods.start(claim).running().first_cpus()) == 1
    driver.configure()  # The chart's own upgrade passes, too.


def test_a_plugin_may_change_only_its_own_nodes_slices(api, driver):
    pod = driver.pod().name
    flags = ["-n", "kube-system", "--bound-object-kind=Pod", f"--bound-object-name={pod}"]
    token = api.kubectl("create", "token", "dra-driver-cpu", *flags).stdout.strip()

    def create(node, name="dra.cpu"):
        spec = {"driver": name, "nodeName": node, "pool": {"name": node, "generation": 1, "resourceSliceCount": 1}}
        body = {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceSlice", "metadata": {"name": "s"}, "spec": spec}
        argv = [f"--token={token}", "create", "--dry-run=server", "--validate=false", "-f", "-"]
        return api.kubectl(*argv, stdin=json.dumps(body), check=False).stderr

    assert create("sandbox") == ""
    assert "of its own node" in create("another")
    assert "of its own node" in create("sandbox", "gpu.example.com")


def test_claims_lists_holders_and_why_the_others_wait(api, driver):
    api.kubectl("apply", "-f", assets.SAMPLES / "pinned-pod.yaml")
    pinned = Pod(api, "pinned").running()
    with Pods(api) as pods:
        too_big, lost = pods.start(pods.claim(4000)), pods.start({"name": "lost"})
        eventually(lambda: "cannot allocate all claims" in too_big.events())
        rows = claims_table(api)
    assert (rows["pinned"]["cpus"], rows["pinned"]["state"]) == (str(*pinned.first_cpus()), "Held")
    assert rows["pinned"]["claim"] == pinned.body()["status"]["resourceClaimStatuses"][0]["resourceClaimName"]
    assert "cannot allocate all claims" in rows[too_big.name]["state"]
    assert rows[lost.name]["state"] == "Waiting: the ResourceClaim lost does not exist"
    assert claims_table(api, CPU_DRIVER_LEGACY_CLAIM_NAMES="1")["pinned"]["claim"] == "pinned-cpus"
    assert claims_table(api, "-n", "kube-system") == {}
    pinned.delete()
