"""The kinds that the checks speak of."""

from typing import NamedTuple

from provisioner.api.manifests import Ref


class Kind(NamedTuple):
    group: str
    name: str

    @classmethod
    def of(cls, ref: Ref) -> "Kind":
        return cls(ref.group, ref.kind)


ADMISSION = "admissionregistration.k8s.io"
NETWORKING = "networking.k8s.io"
RBAC = "rbac.authorization.k8s.io"
RESOURCE = "resource.k8s.io"
STORAGE = "storage.k8s.io"

ACCOUNT = Kind("", "ServiceAccount")
AUTOSCALER = Kind("autoscaling", "HorizontalPodAutoscaler")
CLAIM = Kind("", "PersistentVolumeClaim")
CONFIG_MAP = Kind("", "ConfigMap")
CRON_JOB = Kind("batch", "CronJob")
DAEMON_SET = Kind("apps", "DaemonSet")
DEFINITION = Kind("apiextensions.k8s.io", "CustomResourceDefinition")
DEPLOYMENT = Kind("apps", "Deployment")
EVENT = Kind("", "Event")
JOB = Kind("batch", "Job")
POD = Kind("", "Pod")
SECRET = Kind("", "Secret")
SERVICE = Kind("", "Service")
STATEFUL_SET = Kind("apps", "StatefulSet")
STORAGE_CLASS = Kind(STORAGE, "StorageClass")
VOLUME = Kind("", "PersistentVolume")

# Where each keeps the metadata and the spec of its pods.
POD_TEMPLATES = {
    DEPLOYMENT: "spec.template.",
    STATEFUL_SET: "spec.template.",
    DAEMON_SET: "spec.template.",
    Kind("apps", "ReplicaSet"): "spec.template.",
    Kind("", "ReplicationController"): "spec.template.",
    JOB: "spec.template.",
    CRON_JOB: "spec.jobTemplate.spec.template.",
    Kind("", "PodTemplate"): "template.",
    POD: "",
}
