"""An action that fails for want of a webhook or a kind names the bundle behind it, and goes on when that is mended."""

import pytest

from tests.support import immutables
from tests.support.charts import CONFIG, DEPLOYMENT, chart, hook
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


@pytest.fixture
def provider(api, new_bundle):
    yield (made := new_bundle())
    api.delete(_KIND, made.name, api_version=_VERSION)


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
