"""`spec.approval`: nothing runs without its plan's approval, and an approval covers nothing else."""

import json

import pytest

from provisioner.api.names import APPROVE, SYSTEM_NAMESPACE
from tests.support.charts import CONFIG, DEPLOYMENT, SERVICE, VOLUME, chart, marker
from tests.support.plugin import Plugin
from tests.support.waiting import eventually

RANDOM = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {word: {{ randAlphaNum 20 }} }\n"
UNLESS_SWITCHED_OFF = f'{{{{ if not (lookup "v1" "ConfigMap" .Release.Namespace "switch") }}}}\n{SERVICE}{{{{ end }}}}'


@pytest.fixture
def plugin(api):
    return Plugin(api.sandbox)


def waiting(bundle, other_than=None):
    def check():
        bundle.wait("Ready", "False", "AwaitingApproval", timeout=1)
        plan = bundle.status().get("plan")
        return plan and plan["id"] != (other_than or {}).get("id") and plan

    return eventually(check)


def annotate(bundle, text):
    bundle.api.patch("BundleDeployment", bundle.name, "", {"metadata": {"annotations": {APPROVE: text}}})


def test_a_first_install_creates_nothing_until_it_is_approved(api, new_bundle, controller, plugin):
    bundle = new_bundle(make_namespace=False)
    plan = waiting(bundle.apply(chart(CONFIG, RANDOM), approval="Manual", createNamespace=True))
    assert plan["create"] == [f"ConfigMap {bundle.name}/settings", f"Secret {bundle.name}/login"]
    assert api.get("Namespace", bundle.namespace) is None and bundle.condition("Stalled") is None
    shown = plugin("status", bundle.name, code=3).stdout
    assert f"create   Secret {bundle.name}/login" in shown and f"approve {bundle.name} --plan {plan['id']}" in shown

    controller.restart()  # The chart then renders other random text.
    assert f"Approved the plan {plan['id']}" in plugin("approve", bundle.name).stdout

    bundle.wait("Ready")
    assert "plan" not in bundle.status() and bundle.revisions() == {1: "deployed"}
    assert "no plan that waits" in plugin("approve", bundle.name, code=2).stderr

    bundle.helm("uninstall", bundle.name)
    assert waiting(bundle, other_than=plan)["create"] == plan["create"]


def test_health_and_repair_go_on_while_it_waits_and_cost_no_more_renderings(api, bundle, controller):
    bundle.apply(chart(CONFIG, DEPLOYMENT)).wait("Ready")
    waiting(bundle.apply(values={"greeting": "new"}, approval="Manual"))
    bundle.wait("Healthy")
    calls = controller.helm_calls(bundle.name)

    api.delete("ConfigMap", "settings", bundle.namespace)
    assert eventually(lambda: bundle.get("ConfigMap", "settings"))["data"] == {"greeting": "hello"}
    assert controller.helm_calls(bundle.name) == calls

    waiting(bundle.apply(drift={"mode": "Report"}))
    api.patch("Deployment", "web", bundle.namespace, {"spec": {"replicas": 1}})
    bundle.wait("Healthy", "False", saying="Deployment")
    assert "/spec/replicas was changed from 0 to 1" in waiting(bundle.apply(interval="1h"))["notes"][0]


def test_new_values_need_a_new_approval(api, bundle, controller, plugin):
    def set_values(text):
        metadata = {"name": bundle.name, "namespace": SYSTEM_NAMESPACE}
        api.apply({"kind": "ConfigMap", "metadata": metadata, "data": {"values.yaml": f"greeting: {text}"}})

    set_values("one")
    bundle.apply(chart(CONFIG), config={"valuesFrom": [{"configMap": {"name": bundle.name}}]}).wait("Ready")
    bundle.apply(approval="Manual").wait("Ready")
    set_values("two")
    read = waiting(bundle)
    set_values("three")
    current = waiting(bundle, other_than=read)

    assert current["id"] in plugin("approve", bundle.name, "--plan", read["id"], code=2).stderr
    annotate(bundle, read["id"])
    bundle.wait("Ready", "False", "AwaitingApproval", f"The approval of '{read['id']}' is for another plan")
    assert bundle.greeting() == "one"

    annotate(bundle, current["id"])
    bundle.installed(2)
    assert bundle.greeting() == "three"

    plugin("rollback", bundle.name)
    plugin("resume", bundle.name)
    waiting(bundle, other_than=current)
    assert bundle.greeting() == "one"


def test_only_deletions_and_recreations_wait_when_it_is_destructive(bundle, controller, plugin):
    options = {"approval": "Destructive", "helm": {"recreate": [{"kind": "Deployment"}]}}
    bundle.apply(chart(CONFIG, DEPLOYMENT, SERVICE, VOLUME), **options).installed(1)
    bundle.apply(chart(CONFIG, DEPLOYMENT, SERVICE), {"greeting": "new"}).installed(2)
    before = bundle.uid("Deployment", "web")

    plan = waiting(bundle.apply(chart(CONFIG, DEPLOYMENT.replace("app: web", "app: other")), prune={"data": "Delete"}))

    assert plan["delete"] == [f"PersistentVolumeClaim {bundle.name}/data", f"Service {bundle.name}/web"]
    assert plan["recreate"] == [f"Deployment {bundle.name}/web"]
    assert "deletionTimestamp" not in bundle.get("PersistentVolumeClaim", "data")["metadata"]
    plugin("approve", bundle.name, "--plan", plan["id"])
    bundle.wait("Ready")
    assert bundle.uid("Deployment", "web") != before
    assert not bundle.get("Service", "web")
    eventually(lambda: not bundle.get("PersistentVolumeClaim", "data"))


def test_a_further_deletion_voids_the_approval(api, bundle, controller, plugin):
    bundle.apply(chart(CONFIG, UNLESS_SWITCHED_OFF)).wait("Ready")
    read = waiting(bundle.apply(values={"greeting": "new"}, approval="Manual"))
    api.apply({"kind": "ConfigMap", "metadata": {"name": "switch", "namespace": bundle.namespace}})

    assert "nothing is carried out" in plugin("approve", bundle.name, "--plan", read["id"], code=2).stderr

    assert waiting(bundle, other_than=read)["delete"] == [f"Service {bundle.name}/web"]
    assert bundle.revisions() == {1: "deployed"}


def test_a_deletion_that_shows_only_when_helm_runs_is_stopped(api, bundle, process, tmp_path):
    switch = (
        f"{api.sandbox.bin}/kubectl --kubeconfig={api.sandbox.kubeconfig} -n {bundle.namespace} create configmap switch"
    )
    process.ensure(
        before_helm=f'case "$*" in *--dry-run*) ;; "upgrade {bundle.name} "*) {switch} >/dev/null 2>&1;; esac'
    )
    bundle.apply(chart(CONFIG, UNLESS_SWITCHED_OFF), approval="Destructive").wait("Ready")

    plan = waiting(bundle.apply(values={"greeting": "new"}))

    assert plan["delete"] == [f"Service {bundle.name}/web"] and bundle.get("Service", "web")
    assert "now also drops Service" in json.dumps(bundle.status()["history"])
    assert bundle.revisions() == {1: "deployed"}


def test_a_plan_names_a_refusal_and_a_chart_that_does_not_render_has_none(bundle, controller):
    bundle.apply(chart(CONFIG, SERVICE, RANDOM)).wait("Ready")
    assert "99999" in waiting(bundle.apply(values={"bad": True}, approval="Manual"))["refusals"][0]

    failing = '{{ (lookup "v1" "Secret" .Release.Namespace "login").data.word | b64dec | printf "%s is weak" | fail }}'
    bundle.apply(chart(failing)).wait("Ready", "False", "UpgradeFailed", "[redacted] is weak")
    assert "plan" not in bundle.status()

    bundle.apply(chart(CONFIG, SERVICE, RANDOM), {}).spec["config"] = None
    bundle.apply().wait("Ready")
    assert bundle.revisions() == {1: "deployed"}


def test_an_object_that_becomes_a_hook_is_a_deletion(bundle, controller, plugin):
    bundle.apply(chart(CONFIG, marker("pre-install").replace("helm.sh/hook", "note"))).wait("Ready")
    plan = waiting(bundle.apply(chart(CONFIG, marker("pre-install")), approval="Destructive"))
    assert plan["delete"] == [f"ConfigMap {bundle.namespace}/pre-install"]
    plugin("approve", bundle.name)
    bundle.installed(2)
    assert bundle.get("ConfigMap", "pre-install") is None
