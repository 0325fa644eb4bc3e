"""Faults that no failing pod shows. Each function brings a sound bundle to the brink, and returns the last push."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from tests.support import charts, immutables, kinds
from tests.support.faults import deployment, pod_spec
from tests.support.references import autoscaler, chart, env_from, ingress, service, thing, workload
from tests.support.waiting import eventually

WEB = workload("web", {"ports": [{"name": "http", "containerPort": 8080}]})
FRONT = service("web", {"app": "web"})


@dataclass(frozen=True)
class Push:
    do: Callable
    saying: str  # What Ready then says.
    recorded_as: str = ""  # What a pod shows first, if the fault comes later than the push.
    undo: Callable = lambda: None


def upgrade(before, after, saying, recorded_as=""):
    def prepare(bundle):
        bundle.apply(before).wait("Ready")
        return Push(bundle.define(after).apply, saying, recorded_as)

    return prepare


def added(body, saying):
    return upgrade(chart(WEB, FRONT), chart(WEB, FRONT, body), saying)


def revalued(templates, values, saying):
    def prepare(bundle):
        bundle.apply(charts.chart(*templates, files={"values.yaml": "resources: {}"})).wait("Ready")
        return Push(bundle.define(values=values).apply, saying)

    return prepare


def reader_of(password):
    login = json.dumps(thing("Secret", "login", stringData={"password": password}))
    return charts.chart(login, deployment(**env_from("secret", "login", "password")))


def deleted_backend(bundle):
    bundle.api.apply(service("other") | {"metadata": {"name": "other", "namespace": bundle.namespace}})
    bundle.apply(chart(ingress("door", "other"))).wait("Ready")
    return Push(lambda: bundle.api.delete("Service", "other", bundle.namespace), "Service")


def failed_run(bundle):
    job = {"backoffLimit": 0, "template": {"spec": pod_spec("exit 3", {"restartPolicy": "Never"})}}
    spec = {"schedule": "0 0 29 2 *", "jobTemplate": {"spec": job}}
    bundle.apply(chart(thing("CronJob", "nightly", spec=spec))).wait("Ready")
    command = "create", "job", "run", "--from=cronjob/nightly", "--namespace", bundle.namespace
    return Push(lambda: bundle.api.kubectl(*command), "exited with code 3", '"exitCode":3')


def failed_resource(bundle):
    version = f"{kinds.define(bundle.api, bundle)}/v1"
    bundle.apply(charts.chart(kinds.toy(version))).wait("Ready")
    status = {"status": {"phase": "Failed", "message": "no licence"}}
    return Push(lambda: bundle.api.patch("Toy", "one", bundle.namespace, status, "status", version), "no licence")


def unavailable_api(bundle):
    group = f"{bundle.name}.example.com"
    spec = {"group": group, "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 1}
    spec |= {"service": {"name": "web", "namespace": bundle.namespace}, "insecureSkipTLSVerify": True}
    body = thing("APIService", f"v1.{group}", spec=spec) | {"apiVersion": "apiregistration.k8s.io/v1"}
    return added(body, "APIService")(bundle)


def stuck_finalizer(bundle):
    def hold(finalizers):
        bundle.api.patch("ConfigMap", "settings", bundle.namespace, {"metadata": {"finalizers": finalizers}})

    bundle.apply(charts.chart(charts.CONFIG)).wait("Ready")
    hold(["example.com/hold"])
    return Push(bundle.delete, "example.com/hold", undo=lambda: hold(None))


def webhook_down(bundle):
    kind, version = "ValidatingWebhookConfiguration", "admissionregistration.k8s.io/v1"
    hook = {
        "name": "check.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"name": "web", "namespace": bundle.namespace, "port": 80}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": bundle.namespace}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["UPDATE"]}],
    }
    bundle.apply(charts.chart(charts.CONFIG)).wait("Ready")
    provider = type(bundle)(bundle.api, bundle.web, f"{bundle.name}-gate", bundle.namespace)
    provider.apply(chart(WEB, FRONT, thing(kind, bundle.name, webhooks=[hook]))).installed()
    path, merge = bundle.api.path("ConfigMap", "settings", bundle.namespace), "application/merge-patch+json"
    eventually(lambda: not bundle.api.request("PATCH", path, {"data": {"a": "b"}}, merge, dryRun="All").ok)

    def undo():
        bundle.api.delete(kind, bundle.name, api_version=version)
        provider.delete().gone()

    return Push(bundle.define(values={"greeting": "new"}).apply, f"the bundle {provider.name}", undo=undo)


BUNDLE_FAULTS = {
    "selector": added(service("slip", {"app": "wbe"}), "matches no pod"),
    "targetPort": added(service("port", {"app": "web"}, "htp"), "did you mean http"),
    "LoadBalancer": added(service("public", {"app": "web"}, type="LoadBalancer"), "has no address"),
    "Ingress backend": added(ingress("door", "wbe"), "did you mean web"),
    "Ingress class": added(ingress("door", "web", ingressClassName="absent"), "IngressClass absent"),
    "deleted backend": deleted_backend,
    "autoscaler": added(autoscaler("scaler", "wbe"), "did you mean web"),
    "CronJob": failed_run,
    "misspelt value": revalued([charts.CONFIG + "# {{ .Values.resources }}"], {"resouces": {"a": 1}}, "did you mean"),
    "changed Secret": upgrade(reader_of("first-password"), reader_of("second-password"), "old content"),
    "APIService": unavailable_api,
    "custom resource": failed_resource,
    "paused": upgrade(chart(WEB), chart(workload("web", spec={"paused": True, "replicas": 1})), "paused"),
    "bad rollout": upgrade(
        charts.chart(deployment(replicas=2)),
        charts.chart(deployment(replicas=2, image="localhost/absent:1")),
        "imagePullSecrets; 2 of 2 old pods still serve",
        "ErrImagePull",
    ),
    "immutable field": revalued([immutables.LARGER_VOLUME], {"new": True}, "is immutable"),
    "refused object": revalued([charts.CONFIG, charts.SERVICE], {"bad": True}, "spec.ports[0].port"),
    "webhook down": webhook_down,
    "stuck finalizer": stuck_finalizer,
}
