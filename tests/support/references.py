"""Manifests that name and select each other, and a look at the warnings about them."""

import json

from tests.support import charts
from tests.support.waiting import eventually

RBAC = "rbac.authorization.k8s.io"
_GROUPS = {
    "apps/v1": "Deployment StatefulSet DaemonSet",
    "batch/v1": "Job CronJob",
    "autoscaling/v2": "HorizontalPodAutoscaler",
    "policy/v1": "PodDisruptionBudget",
    "networking.k8s.io/v1": "Ingress IngressClass NetworkPolicy",
    f"{RBAC}/v1": "Role RoleBinding ClusterRole ClusterRoleBinding",
    "admissionregistration.k8s.io/v1": "ValidatingWebhookConfiguration ValidatingAdmissionPolicy "
    "ValidatingAdmissionPolicyBinding",
    "resource.k8s.io/v1": "ResourceClaimTemplate",
}


def thing(kind, name, metadata=None, **fields):
    version = next((version for version, kinds in _GROUPS.items() if kind in kinds.split()), "v1")
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, **(metadata or {})}, **fields}


def chart(*things):
    return charts.chart(*map(json.dumps, things))


def pod_spec(container=None, **fields):
    containers = [{"name": "main", "image": "localhost/busybox:1", **(container or {})}]
    return {"schedulerName": "none", "containers": containers, **fields}


def workload(name, container=None, kind="Deployment", spec=None, **pod):
    """It has no replicas unless `spec` says so."""
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod_spec(container, **pod)}
    return thing(
        kind, name, spec={"replicas": 0, "selector": {"matchLabels": labels}, "template": template, **(spec or {})}
    )


def cron_job(name, container=None, spec=None, **pod):
    job = {"backoffLimit": 0, "template": {"spec": pod_spec(container, restartPolicy="Never", **pod)}}
    return thing("CronJob", name, spec={"schedule": "0 0 29 2 *", "jobTemplate": {"spec": job}, **(spec or {})})


def service(name, selector=None, target=8080, **spec):
    ports = [{"name": "http", "port": 80, "targetPort": target}]
    return thing("Service", name, spec={"ports": ports, **({"selector": selector} if selector else {}), **spec})


def ingress(name, backend, port=None, metadata=None, **spec):
    path = {
        "path": "/",
        "pathType": "Prefix",
        "backend": {"service": {"name": backend, "port": port or {"number": 80}}},
    }
    return thing("Ingress", name, metadata, spec={"rules": [{"http": {"paths": [path]}}], **spec})


def autoscaler(name, target, kind="Deployment"):
    target = {"apiVersion": "apps/v1", "kind": kind, "name": target}
    return thing("HorizontalPodAutoscaler", name, spec={"maxReplicas": 2, "scaleTargetRef": target})


def binding(name, role, *subjects, kind="Role"):
    return thing("RoleBinding", name, roleRef={"apiGroup": RBAC, "kind": kind, "name": role}, subjects=list(subjects))


def env_from(kind, name, key, **more):
    source = {f"{kind}KeyRef": {"name": name, "key": key, **more}}
    return {"env": [{"name": "VALUE", "valueFrom": source}]}


def put(bundle, body):
    """As someone other than the bundle."""
    return bundle.api.apply(body | {"metadata": body["metadata"] | {"namespace": bundle.namespace}})


def lines(bundle, body=None):
    """Without the bundle's namespace."""
    conditions = (body or bundle.body()).get("status", {}).get("conditions", [])
    message = next((row["message"] for row in conditions if row["type"] == "Warning"), "")
    return message.replace(f" {bundle.namespace}/", " ").splitlines()


def wait_for(bundle, *texts, absent=()):
    def check():
        found = "\n".join(lines(bundle))
        assert all(text in found for text in texts) and not any(text in found for text in absent), found
        return [found]

    return eventually(check)[0]
