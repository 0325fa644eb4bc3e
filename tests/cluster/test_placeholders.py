"""Values that a chart leaves empty and a controller fills. Neither repair nor Helm may blank them."""

import base64
import json
import time

from tests.support import kinds
from tests.support.charts import CONFIG, SERVICE, chart
from tests.support.drift import PERSON, change, managers_of, put, recheck, repairs
from tests.support.waiting import eventually

FILLED = base64.b64encode(b"filled").decode()
SECRETS = """\
apiVersion: v1
kind: Secret
metadata: {name: tls}
type: kubernetes.io/tls
data:
  tls.crt: ""
  tls.key: {{ "" | b64enc }}
  other: {{ .Values.greeting | default "hello" | b64enc }}
---
apiVersion: v1
kind: Secret
metadata: {name: plain}
stringData: {token: ""}
---
apiVersion: v1
kind: Secret
metadata: {name: bare}
data:
"""
CLAIM = """\
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {volumeName: "", storageClassName: {{ .Release.Name }}, accessModes: [ReadWriteOnce],
  resources: {requests: {storage: 1Mi}}}
"""
ROLES = """\
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ .Release.Name }}}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {part-of: {{ .Release.Name }}}}]}
rules: []
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ .Release.Name }}-part, labels: {part-of: {{ .Release.Name }}}}
rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
"""
WEBHOOK = """\
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: {{ .Release.Name }}}
webhooks:
- name: check.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {caBundle: Cg==, service: {name: absent, namespace: default}}
"""


def volume(bundle):
    spec = {"storageClassName": bundle.name, "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Mi"}}
    return {"kind": "PersistentVolume", "metadata": {"name": bundle.name}, "spec": spec | {"hostPath": {"path": "/x"}}}


def converted_kind(bundle):
    definition = kinds.definition(f"{bundle.name}.example.com")
    client = {"caBundle": "", "service": {"name": "absent", "namespace": "default"}}
    webhook = {"conversionReviewVersions": ["v1"], "clientConfig": client}
    definition["spec"]["conversion"] = {"strategy": "Webhook", "webhook": webhook}
    return json.dumps(definition, indent=1)


def test_what_controllers_fill_survives_repair_an_upgrade_and_a_rollback(api, bundle, either_helm):
    api.apply(volume(bundle))
    files = chart(CONFIG, SECRETS, CLAIM, ROLES, WEBHOOK, SERVICE, converted_kind(bundle))
    bundle.apply(files, onFailure="Rollback").wait("Ready")
    authority = base64.b64encode((api.sandbox.state / "pki" / "ca.crt").read_bytes()).decode()
    definition = ("CustomResourceDefinition", f"toys.{bundle.name}.example.com")
    webhook = ("ValidatingWebhookConfiguration", bundle.name)
    change(bundle, "cert-manager", "Secret", "tls", {"data": {"tls.crt": FILLED, "tls.key": FILLED}})
    change(bundle, "kubectl-patch", "Secret", "plain", {"data": {"token": FILLED}})  # As a hook's Job does it.
    change(bundle, "rotator", "Secret", "bare", {"data": {"token": FILLED}})
    change(bundle, "cainjector", *webhook, [put("/webhooks/0/clientConfig/caBundle", authority)])
    change(bundle, "cainjector", *definition, [put("/spec/conversion/webhook/clientConfig/caBundle", authority)])
    eventually(lambda: bundle.get("PersistentVolumeClaim", "data")["spec"].get("volumeName"))
    eventually(lambda: bundle.get("ClusterRole", bundle.name)["rules"])
    unchanged = [("Secret", "plain"), ("ClusterRole", bundle.name), webhook, definition]

    def assert_filled():
        secret = bundle.get("Secret", "tls")
        assert (secret["data"]["tls.crt"], secret["data"]["tls.key"]) == (FILLED, FILLED)
        assert managers_of(secret, "tls.crt") == {"cert-manager"}
        assert bundle.get("Secret", "plain")["data"] == bundle.get("Secret", "bare")["data"] == {"token": FILLED}
        assert bundle.get("PersistentVolumeClaim", "data")["spec"]["volumeName"] == bundle.name
        assert bundle.get(*webhook)["webhooks"][0]["clientConfig"]["caBundle"] == authority
        assert bundle.get(*definition)["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"] == authority
        assert bundle.condition("Drifted") is None

    change(bundle, PERSON, "Secret", "tls", {"data": {"other": FILLED}})
    recheck(bundle)
    assert_filled()
    assert repairs(bundle) == [
        f"Restored Secret {bundle.namespace}/tls: /data/other was changed (last changed by {PERSON})"
    ]

    # The aggregation controller would fill the role again, so only a watch can tell that it was never empty.
    role = bundle.get("ClusterRole", bundle.name)["metadata"]
    bundle.apply(values={"greeting": "next"}).wait("Ready")
    assert_filled()
    assert bundle.get("Secret", "tls")["data"]["other"] == "bmV4dA=="
    versions = [bundle.get(*target)["metadata"]["resourceVersion"] for target in unchanged]
    bundle.apply(values={"greeting": "last", "bad": True}).wait("Ready", "False", saying="Rolled back to revision 2")
    assert_filled()
    assert versions == [bundle.get(*target)["metadata"]["resourceVersion"] for target in unchanged]
    query = {"fieldSelector": f"metadata.name={bundle.name}", "resourceVersion": role["resourceVersion"]}
    history = [json.loads(line) for line in api.watch("ClusterRole", timeoutSeconds="1", **query) if line]
    assert all(event["object"]["rules"] for event in history)
    assert len(repairs(bundle)) == 1


def test_a_value_that_the_chart_empties_is_emptied_and_false_and_zero_are_no_placeholders(api, bundle, either_helm):
    group = kinds.define(api, bundle)
    template = f"""\
apiVersion: v1
kind: Secret
metadata: {{name: login}}
data: {{encoded: "{{{{ .Values.word | b64enc }}}}"}}
stringData: {{plain: "{{{{ .Values.word }}}}", taken: "{{{{ .Values.word }}}}"}}
---
apiVersion: {group}/v1
kind: Toy
metadata: {{name: one}}
spec:
  loud: {{{{ ne .Values.word "" }}}}
  size: {{{{ len .Values.word }}}}
  parts: [{{name: a, word: "{{{{ .Values.word }}}}", token: ""}}]
"""
    bundle.apply(chart(template), {"word": "x"}).wait("Ready")
    change(bundle, "rotator", "Secret", "login", {"data": {"taken": FILLED}})
    theirs = [put("/spec/size", 7), put("/spec/parts/0/token", "filled")]
    change(bundle, "toy-operator", "Toy", "one", theirs, api_version=f"{group}/v1")
    # An upgrade's record inherits the label modifiedAt. That shows only if the upgrade comes in a later second.
    record = bundle.get("Secret", f"sh.helm.release.v1.{bundle.name}.v1")
    eventually(lambda: time.time() > int(record["metadata"]["labels"]["modifiedAt"]) + 1)
    bundle.apply(values={"word": ""}).wait("Ready")
    recheck(bundle)
    assert bundle.get("Secret", "login")["data"] == {"encoded": "", "plain": "", "taken": ""}
    assert api.get("Toy", "one", bundle.namespace, f"{group}/v1")["spec"] == {
        "loud": False,
        "size": 0,
        "parts": [{"name": "a", "word": "", "token": "filled"}],
    }


def test_a_person_who_fills_an_empty_setting_is_overruled(bundle, either_helm):
    bundle.apply(chart(CONFIG.replace("{greeting", '{mine: "", theirs: "", greeting'))).wait("Ready")
    change(bundle, "some-operator", "ConfigMap", "settings", {"data": {"theirs": "filled"}})
    change(bundle, PERSON, "ConfigMap", "settings", {"data": {"mine": "filled"}})
    recheck(bundle)
    assert bundle.get("ConfigMap", "settings")["data"] == {"greeting": "hello", "mine": "", "theirs": "filled"}
    assert bundle.condition("Drifted") is None


def test_a_claim_keeps_the_default_class_that_it_was_given(api, bundle, either_helm):
    default = {"name": bundle.name, "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
    storage = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass"}
    api.apply(storage | {"metadata": default, "provisioner": "example.com/none"})
    try:
        bundle.apply(chart(CONFIG, CLAIM.replace("{{ .Release.Name }}", "null"))).installed()
        eventually(lambda: bundle.get("PersistentVolumeClaim", "data")["spec"].get("storageClassName"))
    finally:
        api.delete(storage["kind"], bundle.name, api_version=storage["apiVersion"])
    bundle.apply(values={"greeting": "next"}).installed(revision=2)
    assert bundle.get("PersistentVolumeClaim", "data")["spec"]["storageClassName"] == bundle.name
