"""Repair undoes a person's edit and nothing else. What a controller has taken over is only reported."""

import json

from tests.support import kinds
from tests.support.admission import mutating
from tests.support.charts import CONFIG, DEPLOYMENT, SERVICE, VOLUME, chart
from tests.support.drift import PERSON, change, managers_of, put, recheck, remove, repairs
from tests.support.waiting import eventually

MAIN = "/spec/template/spec/containers/0"
EMPTY_VALUES = """\
apiVersion: v1
kind: Secret
metadata:
  name: login
  labels:
    blank:
data:
  password: {{ "" | b64enc }}
  user: YWRtaW4=
stringData: {motto: "one\\Ntwo", blank: ""}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  minReadySeconds: 5
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations:
        checksum: {{ .Values.absent }}
    spec:
      hostNetwork: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 0
      tolerations: []
      volumes: [{name: scratch, emptyDir: {}}]
      containers:
      - name: web
        image: localhost/busybox:1
        env: [{name: BLANK, value: ""}, {name: MODE, value: quiet}]
        resources: {requests: {cpu: 0.5}}
        securityContext: {allowPrivilegeEscalation: false}
"""
SHARED = """\
apiVersion: v1
kind: ServiceAccount
metadata: {name: web}
imagePullSecrets: [{name: ours}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: {{ .Release.Name }}}
webhooks:
- name: check.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  timeoutSeconds: 5
  clientConfig: {service: {name: absent, namespace: default}}
  namespaceSelector: {matchExpressions: [{key: checked, operator: Exists}]}
"""
PORT = """\
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {ports: [{port: {{ .Values.port | default 80 }}}]}
"""


def content(bundle):
    secret = bundle.get("Secret", "login")
    return secret["data"], secret["metadata"]["labels"], bundle.get("Deployment", "web")["spec"]


def test_repairing_one_field_changes_no_other_and_a_deleted_object_returns_as_helm_made_it(api, bundle, either_helm):
    bundle.apply(chart(EMPTY_VALUES)).wait("Ready")
    installed = content(bundle)
    assert installed[0]["password"] == "" and installed[2]["template"]["metadata"]["annotations"] == {"checksum": ""}
    recheck(bundle)
    assert content(bundle) == installed and not repairs(bundle)
    change(bundle, PERSON, "Secret", "login", {"data": {"user": "b3RoZXI="}})
    change(bundle, PERSON, "Deployment", "web", {"spec": {"minReadySeconds": 9}})
    recheck(bundle)
    assert content(bundle) == installed and len(repairs(bundle)) == 2
    assert len(api.list("ReplicaSet", bundle.namespace)) == 1

    api.delete("Secret", "login", bundle.namespace)
    api.delete("Deployment", "web", bundle.namespace)
    recheck(bundle)
    assert content(bundle) == installed

    # A client-side upgrade removes what is null, and repair must not bring that back.
    bundle.apply(values={"unused": 1}).wait("Ready")
    upgraded = content(bundle)
    change(bundle, PERSON, "Deployment", "web", {"spec": {"minReadySeconds": 9}})
    recheck(bundle)
    assert content(bundle) == upgraded and len(repairs(bundle)) == 5


def test_a_removed_false_zero_or_empty_value_is_restored(bundle, either_helm):
    bundle.apply(chart(EMPTY_VALUES)).wait("Ready")
    installed = content(bundle)
    for kind, name, pointer in (
        ("Deployment", "web", f"{MAIN}/securityContext/allowPrivilegeEscalation"),
        ("Deployment", "web", "/spec/template/spec/automountServiceAccountToken"),
        ("Deployment", "web", f"{MAIN}/env/0"),
        ("Secret", "login", "/data/blank"),
        ("Secret", "login", "/data/password"),
    ):
        change(bundle, PERSON, kind, name, [remove(pointer)])
        eventually(lambda: content(bundle) == installed, timeout=20)


def test_a_controllers_change_is_reported_once_and_a_persons_edit_beside_it_is_repaired(bundle, either_helm):
    bundle.apply(chart(SHARED)).wait("Ready")
    webhook = ("ValidatingWebhookConfiguration", bundle.name)
    excluded = {"key": "control-plane", "operator": "DoesNotExist"}
    change(bundle, "admissionsenforcer", *webhook, [put("/webhooks/0/namespaceSelector/matchExpressions/-", excluded)])
    theirs = change(bundle, "pilot-discovery", *webhook, [put("/webhooks/0/failurePolicy", "Fail")])["webhooks"]
    change(bundle, "openshift-controller-manager", "ServiceAccount", "web", [put("/imagePullSecrets/-", {"name": "x"})])
    said = ["/webhooks/0/failurePolicy was changed by pilot-discovery", "admissionsenforcer", "openshift-controller"]
    bundle.wait("Drifted", "True", "DriftDetected", said, timeout=20)
    recheck(bundle)
    reports = bundle.event_reasons().count("DriftDetected")

    change(bundle, PERSON, *webhook, [put("/webhooks/0/timeoutSeconds", 30)])
    change(bundle, "openshift-controller-manager", "ServiceAccount", "web", [put("/imagePullSecrets/-", {"name": "y"})])
    recheck(bundle)
    live = bundle.get(*webhook)
    assert live["webhooks"] == theirs and len(repairs(bundle)) == 1
    assert managers_of(live, "failurePolicy") == {"pilot-discovery"}
    assert managers_of(live, "namespaceSelector") == {"admissionsenforcer"}
    assert len(bundle.get("ServiceAccount", "web")["imagePullSecrets"]) == 3
    assert bundle.event_reasons().count("DriftDetected") == reports
    bundle.wait("Drifted", "True", "DriftDetected", said)

    change(bundle, PERSON, "ServiceAccount", "web", [put("/imagePullSecrets/0/name", "mine")])
    eventually(lambda: bundle.get("ServiceAccount", "web")["imagePullSecrets"] == [{"name": "ours"}])
    bundle.apply(drift={"ignore": [{"paths": ["/webhooks/0/failurePolicy", "/webhooks/0/namespaceSelector"]}]})
    bundle.wait("Ready")
    assert bundle.condition("Drifted") is None


def test_a_controllers_scaling_and_sidecar_stay_when_a_persons_edits_are_undone(api, bundle, either_helm):
    bundle.apply(chart(EMPTY_VALUES)).wait("Ready")
    [main] = bundle.get("Deployment", "web")["spec"]["template"]["spec"]["containers"]
    change(bundle, "nightly-scaler", "Deployment", "web", {"spec": {"replicas": 1}}, "scale")
    bundle.wait("Drifted", "True", "DriftDetected", "/spec/replicas was changed by nightly-scaler", timeout=20)
    injected = change(bundle, "mesh-operator", "Deployment", "web", [put(MAIN, {"name": "proxy", "image": "proxy"})])
    proxy, moved = injected["spec"]["template"]["spec"]["containers"][0], MAIN.replace("0", "1")
    from_field = {"name": "MODE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
    for edit in (put(f"{moved}/env/1", from_field) | {"op": "replace"}, put(f"{moved}/env", main["env"][::-1])):
        change(bundle, "k9s", "Deployment", "web", [edit])
        eventually(lambda: content(bundle)[2]["template"]["spec"]["containers"] == [proxy, main], timeout=20)
    assert bundle.get("Deployment", "web")["spec"]["replicas"] == 1


def test_the_chart_can_later_drop_what_was_restored_after_a_clash(bundle, either_helm):
    def ports():
        return [port["port"] for port in bundle.get("Service", "web")["spec"]["ports"]]

    bundle.apply(chart(PORT)).wait("Ready")
    change(bundle, PERSON, "Service", "web", {"spec": {"ports": [{"port": 81}]}})
    eventually(lambda: ports() == [80])
    bundle.apply(values={"port": 90}).wait("Ready", timeout=20)
    assert ports() == [90]
    change(bundle, "port-operator", "Service", "web", {"spec": {"ports": [{"port": 91}]}})
    bundle.wait("Drifted", "True", "DriftDetected", "/spec/ports/0 was removed by port-operator", timeout=20)
    assert ports() == [91]


def test_what_admission_changed_when_helm_created_an_object_stays(api, bundle, either_helm):
    def mutation(request):
        mirrored = [put(f"{MAIN}/image", "mirror/busybox:1")] if request["operation"] == "CREATE" else []
        return [
            *mirrored,
            put("/metadata/labels", request["object"]["metadata"].get("labels", {}) | {"seen": request["uid"]}),
        ]

    with mutating(bundle, mutation):
        bundle.apply(chart(DEPLOYMENT)).wait("Ready")
        installed = bundle.get("Deployment", "web")["spec"]
        assert installed["template"]["spec"]["containers"][0]["image"] == "mirror/busybox:1"
        recheck(bundle)
        assert not repairs(bundle)
        api.kubectl("scale", "deployment/web", "--replicas=3", "-n", bundle.namespace)
        eventually(lambda: repairs(bundle))
        recheck(bundle)
        assert bundle.get("Deployment", "web")["spec"] == installed and len(repairs(bundle)) == 1


def test_a_claim_is_said_to_come_back_empty_and_a_pod_that_runs_once_does_not_come_back(api, bundle, controller):
    spec = {"schedulerName": "none", "restartPolicy": "Never", "containers": [{"name": "once", "image": "none"}]}
    pod = json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "once"}, "spec": spec}, indent=1)
    bundle.apply(chart(VOLUME, pod)).installed()
    api.delete("Pod", "once", bundle.namespace)
    api.delete("PersistentVolumeClaim", "data", bundle.namespace)
    eventually(lambda: "without the data that it held" in str(repairs(bundle)), timeout=20)
    bundle.apply(interval="1h").installed()
    assert bundle.get("Pod", "once") is None


def test_an_object_that_someone_else_has_taken_or_made_anew_is_left_alone(api, bundle, controller):
    bundle.apply(chart(CONFIG, CONFIG.replace("settings", "taken"), CONFIG.replace("settings", "replaced")))
    bundle.wait("Ready")
    bundle.apply(suspend=True).wait("Ready", "False", "Suspended")
    mine, marks = {"data": {"greeting": "mine"}}, {"annotations": {"meta.helm.sh/release-name": "other"}}
    change(bundle, PERSON, "ConfigMap", "taken", mine | {"metadata": marks})
    change(
        bundle, "kubectl-replace", "ConfigMap", "replaced", mine | {"metadata": {"labels": None, "annotations": None}}
    )
    api.delete("ConfigMap", "settings", bundle.namespace)
    api.kubectl("create", "configmap", "settings", "--from-literal=greeting=mine", "-n", bundle.namespace)
    bundle.apply(suspend=None).wait("Ready")
    bundle.wait(
        "Drifted", "True", "DriftDetected", ["taken now belongs to the Helm release", "settings was made anew"], 20
    )
    greetings = [bundle.get("ConfigMap", name)["data"]["greeting"] for name in ("settings", "taken", "replaced")]
    assert greetings == ["mine", "mine", "hello"]
    assert "labels" not in bundle.get("ConfigMap", "settings")["metadata"]


def test_what_a_failed_upgrade_set_and_a_client_side_patch_missed_is_taken_back(api, bundle, controller):
    group = kinds.define(api, bundle)
    toy = kinds.toy(f"{group}/v1") + "spec: {size: {{ .Values.size }}}"
    bundle.apply(chart(toy, SERVICE), {"size": 1}, helm={"serverSide": "Never"}).wait("Ready")
    bundle.apply(values={"size": 2, "bad": True}).wait("Installed", "False")
    assert api.get("Toy", "one", bundle.namespace, f"{group}/v1")["spec"] == {"size": 2}
    bundle.apply(values={"size": 1, "unused": 1}).wait("Ready")
    assert api.get("Toy", "one", bundle.namespace, f"{group}/v1")["spec"] == {"size": 1}
