"""An action that fails for want of a webhook or a kind names the bundle behind it, and goes on when that is mended."""

import base64

import pytest

from tests.support import immutables, kinds
from tests.support.charts import API_SERVICE, CONFIG, DEPLOYMENT, chart, hook
from tests.support.waiting import eventually

_VERSION, _KIND = "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"
SERVICE = "apiVersion: v1\nkind: Service\nmetadata: {name: gate}\nspec: {selector: {app: web}, ports: [{port: 443}]}\n"
# No pod runs, so the API server calls nobody. It is mended by the value `mended`.
WEBHOOK = """\
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: {{ .Release.Name }} }
webhooks:
- name: {{ .Release.Name }}.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: {{ if .Values.mended }}Ignore{{ else }}Fail{{ end }}
  clientConfig: {service: {name: gate, namespace: {{ .Release.Namespace }} }}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ .Values.guards }} }}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [UPDATE]}]
"""
POD_WEBHOOK = WEBHOOK.replace("operations: [UPDATE]", "operations: [CREATE]").replace("configmaps", "pods")


@pytest.fixture
def provider(api, new_bundle):
    yield (made := new_bundle())
    api.delete(_KIND, made.name, api_version=_VERSION)
    # A broken API would hold up the deletion of every namespace.
    api.delete("APIService", f"v1.{made.name}.example.com", api_version="apiregistration.k8s.io/v1")


def refuses(bundle):
    path = bundle.api.path("ConfigMap", "settings", bundle.namespace)
    return not bundle.api.request("PATCH", path, {"data": {"a": "b"}}, "application/merge-patch+json", dryRun="All").ok


def test_another_bundles_webhook_is_traced_to_its_cause_and_a_rollback_ends_with_it(bundle, provider, controller):
    bundle.apply(chart(CONFIG), onFailure="Rollback").wait("Ready")
    provider.apply(chart(DEPLOYMENT, SERVICE, WEBHOOK), {"replicas": 1, "guards": bundle.namespace})
    provider.wait("Ready", "False", saying="no nodes available")
    eventually(lambda: refuses(bundle))
    words = [f"Service {provider.namespace}/gate", "no endpoints", f"the bundle {provider.name}", "no nodes available"]
    bundle.apply(values={"greeting": "new"}).wait("Ready", "False", "UpgradeFailed", words)

    provider.apply(values={"replicas": 1, "guards": bundle.namespace, "mended": True}).installed(revision=2)
    bundle.wait("Ready", "False", saying="Rolled back")
    provider.apply(values={"guards": bundle.namespace, "mended": True})
    bundle.wait("Ready")
    assert bundle.greeting() == "new"


def test_a_bundles_own_webhook_is_traced_to_its_pods(provider, controller):
    values = {"replicas": 1, "guards": provider.namespace}
    provider.apply(chart(CONFIG, DEPLOYMENT, SERVICE, WEBHOOK), values).wait("Ready", "False", saying="no nodes")
    eventually(lambda: refuses(provider))
    provider.apply(values={**values, "greeting": "new"})
    provider.wait("Ready", "False", "UpgradeFailed", ["is down", "this bundle's own", "no nodes available"])


def test_a_missing_kind_is_traced_to_the_bundle_that_has_yet_to_install_it(bundle, provider, controller):
    group = f"{provider.name}.example.com"
    bundle.apply(chart(immutables.disk(group))).wait("Ready", "False", saying=["the kind Disk", "spec.dependsOn"])
    provider.apply(chart(immutables.definition(group), hook("pre-install"))).end_hook(phase="Failed")
    bundle.wait("Ready", "False", saying=[f"the bundle {provider.name}, which is not ready", "Hook Pod"])
    provider.apply(helm={"disableHooks": True})
    if pod := provider.get("Pod", "hook"):
        provider.api.delete("Pod", pod["metadata"]["name"], provider.namespace)
    bundle.wait("Ready")


def test_a_webhook_that_refuses_the_pods_is_traced_too(api, bundle, provider, controller):
    provider.apply(chart(DEPLOYMENT, SERVICE, POD_WEBHOOK), {"replicas": 1, "guards": bundle.namespace})
    provider.wait("Ready", "False", saying="no nodes available")
    pod = {"metadata": {"name": "probe"}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    eventually(lambda: not api.request("POST", api.path("Pod", "", bundle.namespace), pod, dryRun="All").ok)
    words = [f"Deployment {bundle.namespace}/web", f"the bundle {provider.name}, which is not ready", "no nodes"]
    bundle.apply(chart(DEPLOYMENT), {"replicas": 1}).wait("Ready", "False", saying=words)


def test_an_aggregated_api_that_is_down_is_not_taken_for_a_missing_crd(api, bundle, provider, controller):
    version = f"{provider.name}.example.com/v1"
    provider.apply(chart(DEPLOYMENT, SERVICE, API_SERVICE), {"replicas": 1}, drift={"mode": "Disabled"}).installed()
    eventually(lambda: api.request("GET", f"/apis/{version}").status_code == 503)
    words = [f"The API {version} is down", f"the bundle {provider.name}, which is not ready"]
    assert "CRD" not in bundle.apply(chart(kinds.toy(version))).wait("Ready", "False", "InstallFailed", words)


def test_a_conversion_webhook_is_traced_although_no_action_runs(api, bundle, provider, controller):
    group = kinds.define(api, provider, kinds.version("v1"), kinds.version("v2", storage=False))
    provider.apply(chart(DEPLOYMENT, SERVICE), {"replicas": 1}).installed()
    bundle.apply(chart(kinds.toy(f"{group}/v2")), interval="1s").wait("Ready")
    authority = base64.b64encode((api.sandbox.state / "pki" / "ca.crt").read_bytes()).decode()
    client = {"caBundle": authority, "service": {"name": "gate", "namespace": provider.namespace}}
    conversion = {"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client}}
    api.patch("CustomResourceDefinition", f"toys.{group}", "", {"spec": {"conversion": conversion}})
    try:
        bundle.wait("Ready", "False", saying=["conversion webhook", f"the bundle {provider.name}", "no nodes"])
    finally:
        mended = {"spec": {"conversion": {"strategy": "None", "webhook": None}}}
        api.patch("CustomResourceDefinition", f"toys.{group}", "", mended)
