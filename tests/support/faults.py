"""Charts that fail on a real node, each in its own way. The value `fixed`, or a remedy, removes the fault."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from tests.support.charts import chart
from tests.support.pods import DRIVER_SOURCE, container

DRIVER_VALUES = {"reservedCPUs": "4000", "webhook": {"enabled": False}}
IDLE = "trap exit TERM; sleep 9999 & wait"


def pod_spec(script=IDLE, pod=None, **fields):
    return {"terminationGracePeriodSeconds": 1, "containers": [container(script=script, **fields)], **(pod or {})}


def deployment(script=IDLE, name="web", replicas=1, kind="Deployment", **fields):
    labels = {"app": name}
    spec = {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod_spec(script, **fields)},
    }
    spec |= {} if kind == "DaemonSet" else {"replicas": replicas}
    return json.dumps({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}, indent=1)


def job(script, name="migrate", hook=None, kind="Job", **fields):
    pod = {**pod_spec(script, **fields), "restartPolicy": "Never"}
    policy = "before-hook-creation,hook-succeeded,hook-failed"
    annotations = {"helm.sh/hook": hook, "helm.sh/hook-delete-policy": policy} if hook else {}
    spec = {"backoffLimit": 0, "template": {"spec": pod}} if kind == "Job" else pod
    head = {"apiVersion": "batch/v1" if kind == "Job" else "v1", "kind": kind}
    return json.dumps({**head, "metadata": {"name": name, "annotations": annotations}, "spec": spec}, indent=1)


def unless_fixed(broken, working=None):
    return f"{{{{ if .Values.fixed }}}}\n{working or deployment()}\n{{{{ else }}}}\n{broken}\n{{{{ end }}}}"


def create(kind, name, **fields):
    return lambda bundle: bundle.api.apply(
        {"kind": kind, "metadata": {"name": name, "namespace": bundle.namespace}, **fields}
    )


def taint(*taints):
    return lambda bundle: bundle.api.patch("Node", "sandbox", "", {"spec": {"taints": list(taints)}})


def quota(cpu):
    return create("ResourceQuota", "small", spec={"hard": {"requests.cpu": cpu}})


def provide_volume(bundle):
    spec = {"capacity": {"storage": "1Mi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/tmp"}}
    spec["claimRef"] = {"namespace": bundle.namespace, "name": "data"}
    bundle.api.apply({"kind": "PersistentVolume", "metadata": {"name": bundle.name}, "spec": spec})


def restart_rollout(remedy):
    """The ReplicaSet's own retry may be minutes away, and any change to it brings that forward."""

    def both(bundle):
        remedy(bundle)
        bundle.api.kubectl("annotate", "replicasets", "--all", "-n", bundle.namespace, "retry=now")

    return both


@dataclass(frozen=True)
class Fault:
    templates: list[str]
    recorded_as: str  # What Kubernetes first writes about it, in an object or an Event.
    saying: list[str]  # The first names the cause.
    remedy: Callable = lambda bundle: bundle.apply(values={"fixed": True})
    prepare: Callable = lambda bundle: None
    alone: bool = False  # It disturbs the whole node.

    def start(self, bundle):
        self.prepare(bundle)
        if self.templates:
            return bundle.apply(chart(*self.templates))
        return bundle.apply(source=DRIVER_SOURCE, values=DRIVER_VALUES)


_CLAIM = """\
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: {{ .Release.Name }}}
spec: {selectors: [{cel: {expression: device.driver == "gpu.example.com"}}]}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: gpu}
spec: {devices: {requests: [{name: one, exactly: {deviceClassName: {{ .Release.Name }}}}]}}
"""
_VOLUME = """\
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
"""
_FAILS = "echo connecting; echo 'ERROR: no such table: orders'; exit 3"

FAULTS = {
    "image": Fault(
        [unless_fixed(deployment(image="localhost/absent:1"))],
        "ErrImagePull",
        ["localhost/absent:1", "Deployment ", "ErrImagePull", "check the image's name"],
    ),
    "crash loop": Fault(
        [unless_fixed(deployment(_FAILS))], '"exitCode":3', ["exited with code 3", "no such table: orders"]
    ),
    "OOM kill": Fault(
        [unless_fixed(deployment("sleep 1; exec tail /dev/zero", resources={"limits": {"memory": "24Mi"}}))],
        "OOMKilled",
        ["OOMKilled", "24Mi", "raise resources.limits.memory"],
    ),
    "readiness probe": Fault(
        [unless_fixed(deployment(readinessProbe={"httpGet": {"port": 81}, "periodSeconds": 1}))],
        "Readiness probe failed",
        ["Readiness probe failed", "connection refused"],
    ),
    "ServiceAccount": Fault(
        [deployment(pod={"serviceAccountName": "robot"})],
        "error looking up service account",
        ['serviceaccount "robot" not found', "ReplicaSet web-"],
        restart_rollout(create("ServiceAccount", "robot")),
    ),
    "Secret": Fault(
        [
            deployment(
                pod={"volumes": [{"name": "v", "secret": {"secretName": "login"}}]},
                volumeMounts=[{"name": "v", "mountPath": "/v"}],
            )
        ],
        "FailedMount",
        ['secret "login" not found'],
        create("Secret", "login"),
    ),
    "ConfigMap key": Fault(
        [deployment(env=[{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "options", "key": "colour"}}}])],
        "couldn't find key",
        ["couldn't find key colour in ConfigMap"],
        create("ConfigMap", "options", data={"colour": "red"}),
        create("ConfigMap", "options", data={"color": "red"}),
    ),
    "too little CPU": Fault(
        [unless_fixed(deployment(replicas=5, resources={"requests": {"cpu": "4000"}}))],
        "Insufficient cpu",
        ["Insufficient cpu", "5 of 5 pods: ", "lower resources.requests"],
    ),
    "unbound PVC": Fault(
        [_VOLUME, deployment(pod={"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]})],
        "FailedBinding",
        ["no persistent volumes available", "PersistentVolumeClaim "],
        provide_volume,
    ),
    "quota": Fault(
        [deployment(resources={"requests": {"cpu": "20m"}})],
        "exceeded quota",
        ["exceeded quota: small", "requests.cpu=20m"],
        restart_rollout(quota("1")),
        quota("10m"),
    ),
    "ResourceClaim": Fault(
        [_CLAIM, unless_fixed(deployment(pod={"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]}))],
        "cannot allocate all claims",
        ["cannot allocate all claims", "ResourceClaim gpu: it cannot be allocated"],
    ),
    "failed Job": Fault(
        [unless_fixed(job(_FAILS), job("true", "migrate-2"))],
        '"exitCode":3',
        ["exited with code 3", "Job ", "no such table: orders"],
    ),
    "failed hook": Fault(
        [unless_fixed(job(_FAILS, hook="pre-install"), job("true", hook="pre-install"))],
        '"exitCode":3',
        ["exited with code 3", "Hook Job ", "no such table: orders"],
    ),
    "stuck hook": Fault(
        [unless_fixed(job("true", hook="pre-install", image="localhost/absent:1"), job("true", hook="pre-install"))],
        "ErrImagePull",
        ["ErrImagePull", "Hook Job ", "(Installing chart app"],
    ),
    "reservedCPUs": Fault(
        [],
        '"exitCode":1',
        ["reservedCPUs names 4000", "DaemonSet "],
        lambda bundle: bundle.apply(values={"webhook": {"enabled": False}}),
        alone=True,
    ),
    "taint": Fault(
        [deployment()],
        "untolerated taint",
        ["untolerated taint", "add a toleration"],
        taint(),
        taint({"key": "dedicated", "value": "gpu", "effect": "NoSchedule"}),
        alone=True,
    ),
}
