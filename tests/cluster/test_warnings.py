"""Objects that pass for healthy, although they name what is not there or someone complains of them."""

import json
import time

import pytest

from provisioner.api.text import timestamp
from tests.support import crowds, kinds
from tests.support.references import (
    autoscaler,
    binding,
    chart,
    cron_job,
    env_from,
    ingress,
    lines,
    pod_spec,
    put,
    service,
    thing,
    wait_for,
    workload,
)
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("controller")

WEB = workload("web", {"ports": [{"name": "http", "containerPort": 8080}]})
SETTINGS = thing("ConfigMap", "settings", data={"colour": "red"})
LOGIN = thing("Secret", "login", stringData={"password": "first-password"})


def account(name, namespace="{{ .Release.Namespace }}"):
    return {"kind": "ServiceAccount", "name": name, "namespace": namespace}


def webhook(name, port=443):
    hook = {
        "name": "check.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"name": name, "namespace": "{{ .Release.Namespace }}", "port": port}},
    }
    return thing("ValidatingWebhookConfiguration", "{{ .Release.Name }}", webhooks=[hook])


def first_ready(bundle):
    """The bundle as it was written when Ready first turned true."""
    for line in bundle.api.watch("BundleDeployment", fieldSelector=f"metadata.name={bundle.name}", timeoutSeconds=60):
        body = json.loads(line)["object"]
        if any(
            (row["type"], row["status"]) == ("Ready", "True") for row in body.get("status", {}).get("conditions", [])
        ):
            return body
    raise AssertionError(bundle.status())


def test_each_broken_reference_is_named_as_soon_as_the_bundle_is_ready(bundle):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}, "storageClassName": "ssd"}
    disks = {"serviceName": "db-headless", "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}]}
    devices = {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu.example.com"}}]}}
    peers = [
        {"from": [{"podSelector": {"matchLabels": {"app": "wep"}}}, {"podSelector": {"matchLabels": {"app": "wbe"}}}]}
    ]
    mount = {"volumeMounts": [{"name": "files", "mountPath": "/color", "subPath": "color"}]}
    bundle.apply(
        chart(
            *(WEB, SETTINGS, LOGIN, service("web", {"app": "web"}), thing("Role", "reader")),
            thing("ServiceAccount", "robot"),
            service("slip", {"app": "wbe"}),
            service("port", {"app": "web"}, "htp"),
            ingress("backend", "wbe", ingressClassName="absent", tls=[{"secretName": "certificate"}]),
            ingress("number", "web", {"number": 8080}),
            autoscaler("kind", "web", "StatefulSet"),
            thing("PodDisruptionBudget", "budget", spec={"selector": {"matchLabels": {"app": "web", "tier": "a"}}}),
            thing("NetworkPolicy", "policy", spec={"podSelector": {}, "ingress": peers}),
            binding("binding", "reader", account("robot", "default"), kind="ClusterRole"),
            webhook("web"),
            workload("db", kind="StatefulSet", spec=disks),
            workload("probed", {"readinessProbe": {"tcpSocket": {"port": "admin"}}}, serviceAccountName="robbot"),
            workload("mounting", mount, volumes=[{"name": "files", "configMap": {"name": "settings"}}]),
            cron_job("nightly", env_from("secret", "login", "pasword"), imagePullSecrets=[{"name": "registry"}]),
            thing("ResourceClaimTemplate", "devices", spec={"spec": devices}),
        )
    )
    found = lines(bundle, first_ready(bundle))
    pod, job = "spec.template.spec", "spec.jobTemplate.spec.template.spec"
    expected = [
        "Service slip: spec.selector app=wbe matches no pod; the closest is Deployment web, whose pods have app=web",
        "Service port: spec.ports[0].targetPort htp is no port of the pods that it selects; did you mean http?",
        "Ingress backend: spec.ingressClassName names IngressClass absent, which does not exist; the cluster has",
        "Ingress backend: spec.rules[0].http.paths[0].backend.service.name names Service wbe, which does not exist; "
        "did you mean web?",
        "Ingress backend: spec.tls[0].secretName names Secret certificate, which does not exist",
        "Ingress number: spec.rules[0].http.paths[0].backend.service.name names Service web, which has no port 8080; "
        "that is the targetPort of its port 80",
        "HorizontalPodAutoscaler kind: spec.scaleTargetRef.name names StatefulSet web, which does not exist; "
        "did you mean Deployment web?",
        "PodDisruptionBudget budget: spec.selector app=web,tier=a matches no pod; the closest is Deployment web, "
        "whose pods have no label tier",
        "NetworkPolicy policy: spec.ingress[0].from[1].podSelector app=wbe matches no pod",
        "RoleBinding binding: roleRef.name names ClusterRole reader, which does not exist; did you mean Role reader?",
        "RoleBinding binding: subjects[0].name names ServiceAccount default/robot, which does not exist; did you mean",
        f"ValidatingWebhookConfiguration {bundle.name}: webhooks[0].clientConfig.service.name names Service web, "
        "which has no port 443; it has 80 (http)",
        "StatefulSet db: spec.serviceName names Service db-headless, which does not exist",
        "StatefulSet db: spec.volumeClaimTemplates[0].spec.storageClassName names StorageClass ssd, which does not",
        f"Deployment probed: {pod}.serviceAccountName names ServiceAccount robbot, which does not exist; did you mean",
        f"Deployment probed: {pod}.containers[0].readinessProbe.tcpSocket.port admin is no named port",
        f"Deployment mounting: {pod}.containers[0].volumeMounts[0].subPath names a file of ConfigMap settings, "
        "which has no key color; did you mean colour?",
        f"CronJob nightly: {job}.imagePullSecrets[0].name names Secret registry, which does not exist",
        f"CronJob nightly: {job}.containers[0].env[0].valueFrom.secretKeyRef.name names Secret login, "
        "which has no key pasword; did you mean password?",
        "ResourceClaimTemplate devices: spec.spec.devices.requests[0].exactly.deviceClassName names DeviceClass",
    ]
    assert [start for start in expected if not any(line.startswith(start) for line in found)] == [], "\n".join(found)
    assert len(found) == len(expected), "\n".join(found)


def test_what_is_so_by_design_gets_no_warning(api, bundle):
    put(bundle, workload("scaled-down"))
    put(bundle, thing("Pod", "operated", {"labels": {"app": "operated"}}, spec=pod_spec()))
    toy = {"apiVersion": f"{kinds.define(api, bundle)}/v1", "kind": "Toy", "metadata": {"name": "store"}}
    clients = [{"from": [{"podSelector": {"matchLabels": {"web-client": "true"}}}]}]
    issued = {"annotations": {"cert-manager.io/cluster-issuer": "public"}}
    authority = {"name": "authority", "configMap": {"name": "kube-root-ca.crt"}}
    bundle.apply(
        chart(
            *(WEB, SETTINGS, LOGIN, toy, service("web", {"app": "web"}, "http"), service("bare")),
            service("outside", {"app": "none"}, type="ExternalName", externalName="example.com"),
            service("others", {"app": "scaled-down"}),
            service("operated", {"app": "operated"}),
            service("store", {"toy": "store"}),
            service("first", {"statefulset.kubernetes.io/pod-name": "db-0", "app": "db"}),
            workload("db", env_from("secret", "store-app", "uri"), "StatefulSet", {"serviceName": "bare"}),
            workload("optional", env_from("configMap", "absent", "key", optional=True), volumes=[authority]),
            cron_job("nightly", env_from("secret", "login", "password")),
            ingress("issued", "web", {"name": "http"}, issued, tls=[{"secretName": "certificate"}, {}]),
            ingress("outside", "outside", {"number": 443}),
            ingress("action", "redirect", {"name": "use-annotation"}),
            autoscaler("web", "web"),
            thing("NetworkPolicy", "deny-all", spec={"podSelector": {}}),
            thing("NetworkPolicy", "isolate", spec={"podSelector": {"matchLabels": {"isolated": "true"}}}),
            thing("NetworkPolicy", "web", spec={"podSelector": {"matchLabels": {"app": "web"}}, "ingress": clients}),
            binding("viewers", "view", account("default"), {"kind": "Group", "name": "all"}, kind="ClusterRole"),
            binding("scaler", "view", account("horizontal-pod-autoscaler", "kube-system"), kind="ClusterRole"),
        )
    )
    bundle.wait("Ready")
    assert lines(bundle) == []


def test_a_warning_goes_when_the_thing_appears_and_comes_when_it_goes(api, bundle):
    bundle.apply(
        chart(
            ingress("door", "other"),
            service("front", {"app": "other"}),
            service("pods", {"app": "bare"}),
            autoscaler("scaler", "other"),
            cron_job("nightly", env_from("secret", "login", "password")),
        ),
        interval="1h",
    )
    subjects = ("Ingress door", "Service front", "Service pods", "HorizontalPodAutoscaler scaler", "CronJob nightly")
    wait_for(bundle, *subjects)
    put(bundle, thing("Secret", "login", stringData={"user": "someone"}))
    wait_for(bundle, "which has no key password; it has user")
    bare = thing("Pod", "bare", {"labels": {"app": "bare"}}, spec=pod_spec())
    things = (LOGIN, service("other"), workload("other"), bare)
    for body in things:
        put(bundle, body)
    eventually(lambda: bundle.condition("Warning") is None)
    for body in things:
        api.delete(body["kind"], body["metadata"]["name"], bundle.namespace)
    wait_for(bundle, *subjects)


def test_a_load_balancer_without_an_address_and_an_autoscaler_without_metrics(api, bundle):
    bundle.apply(chart(WEB, service("web", {"app": "web"}, type="LoadBalancer"), autoscaler("web", "web")))
    wait_for(bundle, "Service web: the LoadBalancer has no address; no controller")
    address = {"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}}
    api.patch("Service", "web", bundle.namespace, address, "status")
    eventually(lambda: bundle.condition("Warning") is None)

    def is_reported():  # Kubernetes' own controller overwrites it now and then.
        row = {"type": "ScalingActive", "status": "False", "reason": "FailedGetResourceMetric", "message": "no request"}
        patch = {"status": {"conditions": [row]}}
        api.patch("HorizontalPodAutoscaler", "web", bundle.namespace, patch, "status", "autoscaling/v2")
        return any(line.endswith("FailedGetResourceMetric: no request") for line in lines(bundle))

    eventually(is_reported)


def readiness_until(bundle, reason):
    """Each status and reason that Ready has had. Call this at once after the first apply."""
    seen = []
    for line in bundle.api.watch("BundleDeployment", fieldSelector=f"metadata.name={bundle.name}", timeoutSeconds=60):
        conditions = json.loads(line)["object"].get("status", {}).get("conditions", [])
        seen += [(row["status"], row["reason"]) for row in conditions if row["type"] == "Ready"]
        if seen and seen[-1][1] == reason:
            return seen
    raise AssertionError(bundle.status())


@pytest.mark.parametrize(
    ("faulty", "words"),
    [
        (service("web", {"app": "wbe"}), "app=wbe matches no pod"),
        (service("web", {"app": "web"}, type="LoadBalancer"), "has no address"),  # This one is given a moment.
    ],
    ids=["selector", "address"],
)
def test_with_fail_a_bundle_is_never_ready_and_its_dependant_waits(bundle, new_bundle, faulty, words):
    dependant = new_bundle().apply(chart(SETTINGS), dependsOn=[{"name": bundle.name}])
    bundle.apply(chart(WEB, faulty), health={"warnings": "Fail"})
    assert "True" not in dict(readiness_until(bundle, "Unhealthy"))
    bundle.wait("Ready", "False", saying=["spec.health.warnings is Fail", words])
    assert "lastHealthyRevision" not in bundle.status() and not dependant.revisions()
    bundle.apply(chart(WEB, service("web", {"app": "web"})))
    dependant.wait("Ready")


def test_ignore_drops_the_warnings_and_report_brings_them_back(bundle):
    bundle.apply(chart(ingress("door", "other"))).wait("Ready", saying="1 warning: Ingress")
    assert "warning" not in bundle.apply(health={"warnings": "Ignore"}).wait("Ready")
    assert bundle.condition("Warning") is None
    bundle.apply(health={"warnings": "Report"}).wait("Ready", saying="1 warning: Ingress")


def run(bundle, name, exit_code):
    """Start a Job of the CronJob, and do the kubelet's part."""
    bundle.api.kubectl("create", "job", name, "--from=cronjob/nightly", "--namespace", bundle.namespace)
    [pod] = eventually(lambda: bundle.api.list("Pod", bundle.namespace, labelSelector=f"job-name={name}"))
    state = {"terminated": {"exitCode": exit_code, "reason": "Error" if exit_code else "Completed"}}
    if exit_code is None:
        state = {"waiting": {"reason": "ErrImagePull", "message": "no such image"}}
    container = {"name": "main", "state": state, "image": "x", "imageID": "", "ready": False, "restartCount": 0}
    phase = {None: "Pending", 0: "Succeeded"}.get(exit_code, "Failed")
    status = {"status": {"phase": phase, "containerStatuses": [container]}}
    bundle.api.patch("Pod", pod["metadata"]["name"], bundle.namespace, status, "status")


def test_a_failed_run_stays_in_view_until_a_later_one_succeeds(api, bundle, controller):
    bundle.apply(chart(cron_job("nightly"), ingress("door", "other"))).wait("Ready")
    run(bundle, "stuck", None)
    wait_for(bundle, "CronJob nightly: its last Job stuck has been stuck since", "no such image")
    api.delete("Job", "stuck", bundle.namespace)
    run(bundle, "first", 3)
    wait_for(bundle, "CronJob nightly: its last Job first failed at", "exited with code 3")
    [failure] = [line for line in lines(bundle) if line.startswith("CronJob")]
    api.delete("Job", "first", bundle.namespace)
    controller.restart()
    put(bundle, service("other"))
    assert wait_for(bundle, absent=["Ingress"]) == failure
    run(bundle, "second", 0)
    eventually(lambda: bundle.condition("Warning") is None)


def test_pods_that_an_upgrade_left_with_old_settings_are_named_until_they_restart(api, bundle):
    def upgrade(password, colour="red", label="one"):
        login = thing("Secret", "login", {"labels": {"chart": label}}, stringData={"password": password, "note": label})
        files = {"volumeMounts": [{"name": "files", "mountPath": "/files"}]}
        volumes = [{"name": "files", "configMap": {"name": "settings"}}]
        web = workload("web-0", env_from("secret", "login", "password") | files, spec={"replicas": 1}, volumes=volumes)
        bundle.apply(chart(login, SETTINGS | {"data": {"colour": colour}}, web)).installed()

    upgrade("first-password")
    crowds.set_ready(bundle, True)
    bundle.wait("Ready")
    upgrade("first-password", colour="blue", label="two")  # Nothing that it reads only once has changed.
    bundle.wait("Ready")
    assert lines(bundle) == []
    upgrade("second-password")
    line = wait_for(
        bundle, "Deployment web-0: its pods still run with the old content of Secret login", "changed password"
    )
    assert "rollout restart deployment/web-0" in line
    assert "-password" not in json.dumps(bundle.status())
    old = crowds.pod_of(bundle)["metadata"]
    api.delete("Pod", old["name"], bundle.namespace)
    eventually(lambda: crowds.pod_of(bundle)["metadata"]["uid"] != old["uid"])
    crowds.set_ready(bundle, True)
    eventually(lambda: bundle.condition("Warning") is None and bundle.condition("Ready")["status"] == "True")


def post(bundle, body, reason, message, kind="Warning", ago=0):
    involved = {key: body["metadata"][key] for key in ("name", "namespace", "uid")} | {
        key: body[key] for key in ("apiVersion", "kind")
    }
    event = {
        "metadata": {"generateName": "event-"},
        "involvedObject": involved,
        "source": {"component": "door-controller"},
        "firstTimestamp": timestamp(time.time() - 60),
        "lastTimestamp": timestamp(time.time() - ago),
        "type": kind,
        "reason": reason,
        "message": message,
        "count": 4,
    }
    response = bundle.api.request("POST", bundle.api.path("Event", "", bundle.namespace), event)
    assert response.ok, response.text
    return response.json()["metadata"]["name"]


def test_a_complaint_stands_until_its_sender_reports_progress(api, bundle, controller):
    bundle.apply(chart(service("web"), ingress("door", "web"), ingress("marker", "other"))).wait("Ready")
    door = api.get("Ingress", "door", bundle.namespace, "networking.k8s.io/v1")
    post(bundle, bundle.get("Service", "web"), "FailedToUpdateEndpoint", "the object has been modified")
    post(bundle, bundle.get("Service", "web"), "ClusterIPNotAllocated", "10.0.0.1 is not allocated; repairing")
    event = post(bundle, door, "FailedBuildModel", "no subnet is tagged")
    wait_for(bundle, "Ingress door: door-controller keeps reporting FailedBuildModel since", ": no subnet is tagged")
    post(bundle, door, "EnsuringDoor", "trying again", "Normal")
    api.delete("Event", event, bundle.namespace)
    controller.restart()
    put(bundle, service("other"))
    assert "no subnet is tagged" in wait_for(bundle, absent=["marker", "Service web"])
    post(bundle, door, "SuccessfullyReconciled", "done", "Normal")
    eventually(lambda: bundle.condition("Warning") is None)


def test_a_complaint_about_what_a_healthy_custom_resource_owns_stands_until_that_is_mended(api, bundle):
    def owned_by(owner):
        marks = {key: owner["metadata"][key] for key in ("name", "uid")}
        return {"ownerReferences": [marks | {key: owner[key] for key in ("apiVersion", "kind")}]}

    version = f"{kinds.define(api, bundle)}/v1"
    bundle.apply(chart({"apiVersion": version, "kind": "Toy", "metadata": {"name": "one"}})).wait("Ready")
    plan = put(bundle, thing("ConfigMap", "plan", owned_by(api.get("Toy", "one", bundle.namespace, version))))
    door = put(bundle, ingress("door", "web", metadata=owned_by(plan)))
    post(bundle, put(bundle, ingress("stranger", "web")), "FailedBuildModel", "not ours")
    post(bundle, door, "FailedBuildModel", "no subnet is tagged")
    line = wait_for(bundle, "Toy one: its Ingress.networking.k8s.io door: door-controller keeps reporting")
    assert line.endswith(": no subnet is tagged") and "not ours" not in line
    address = {"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}}
    api.patch("Ingress", "door", bundle.namespace, address, "status", "networking.k8s.io/v1")
    eventually(lambda: bundle.condition("Warning") is None)


def test_a_check_that_lacks_a_right_says_so_once_and_claims_nothing(bundle):
    put(bundle, thing("ConfigMap", "private-settings"))
    reader = workload("web", env_from("configMap", "private-setting", "key"), imagePullSecrets=[{"name": "absent"}])
    bundle.restrict("deployments", "services").apply(chart(reader, service("front", {"app": "other"}))).wait("Ready")
    bundle.apply(interval="1h").wait("Ready")
    assert [line.partition(" names ")[2][:13] for line in lines(bundle)] == ["Secret absent"]
    [notice] = [event["message"] for event in bundle.events() if event["reason"] == "ChecksSkipped"]
    assert "deployer may not get configmaps, list pods" in notice
