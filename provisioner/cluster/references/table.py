"""Every place where a built-in kind names or selects something else. To follow another, add a row.

A path is a pattern of `fields.py`. The fields that a row names beside it are those of the mapping that holds the name.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TypeAlias

from provisioner.api.names import Object
from provisioner.cluster.references import fields, kinds
from provisioner.cluster.references.kinds import (
    ACCOUNT,
    ADMISSION,
    CLAIM,
    CONFIG_MAP,
    NETWORKING,
    RBAC,
    RESOURCE,
    SECRET,
    SERVICE,
    STORAGE,
    Kind,
)

ISSUERS_TIME = 600.0  # A public authority may take minutes.

Test: TypeAlias = Callable[[Object, Object], bool]  # Given the whole object, and the mapping that holds the name.


@dataclass(frozen=True)
class Names:
    """A field that holds the name of another object. `optional: true` beside it excuses it."""

    path: str
    kind: Kind | None = None  # None if `kind`, and `apiGroup` or `apiVersion`, stand beside it.
    keys: str = ""  # Beside it: the keys that the ConfigMap or Secret must have.
    port: str = ""  # Beside it: the name or the number of a port that the Service must have.
    unless: Test = lambda body, holder: False
    patience: Callable[[Object], float] = lambda body: 0  # If the object itself asks someone to make it.
    may_be_a_hook: bool = False  # Then it exists only while the hook runs.


@dataclass(frozen=True)
class Selects:
    """A selector of pods in the object's own namespace."""

    path: str
    is_plain: bool = False  # A mapping of labels, and not a LabelSelector.
    ports: str = ""  # The ports that the pods must have, if they are given by name.
    unless: Test = lambda body, holder: False
    may_be_idle: Test = lambda body, holder: False  # Then only a misspelling of the bundle's own pods counts.
    may_be_a_hook: bool = False


Row: TypeAlias = Names | Selects


def _under(prefix: str, rows: Iterable[Row]) -> list[Row]:
    return [replace(row, path=prefix + row.path) for row in rows]


def _always(_body: Object, _holder: Object) -> bool:
    return True


def _is_bound(body: Object, _holder: Object) -> bool:
    return fields.first(body, "status.phase") in ("Bound", "Lost")


def _issuers_time(ingress: Object) -> float:
    annotations = ingress["metadata"].get("annotations") or {}
    return ISSUERS_TIME if any(key.endswith(("issuer", "issuer-name", "tls-acme")) for key in annotations) else 0


def _is_placeholder(body: Object, spec: Object) -> bool:
    """Before Kubernetes 1.33 the field was required, even of a single pod that nobody calls by name."""
    return bool(spec["serviceName"] == body["metadata"]["name"] and spec.get("replicas", 1) <= 1)


def _is_no_account(_body: Object, subject: Object) -> bool:
    return subject.get("kind") != "ServiceAccount"


def _denies_all(policy: Object, _holder: Object) -> bool:
    """Such a policy often waits for a label that marks a pod for isolation."""
    return not fields.first(policy, "spec.ingress|egress")


_CLAIM_SPEC = [
    Names("storageClassName", kinds.STORAGE_CLASS, unless=lambda _, spec: bool(spec.get("volumeName"))),
    Names("volumeName", kinds.VOLUME, unless=_is_bound),
    Names("volumeAttributesClassName", Kind(STORAGE, "VolumeAttributesClass")),
    Names("dataSourceRef.name", unless=_is_bound),
    Names("dataSource.name", unless=_is_bound),
]
_DEVICE_CLASS = Kind(RESOURCE, "DeviceClass")
_DEVICE_REQUESTS = [
    Names("devices.requests[].deviceClassName", _DEVICE_CLASS),
    Names("devices.requests[].exactly.deviceClassName", _DEVICE_CLASS),
    Names("devices.requests[].firstAvailable[].deviceClassName", _DEVICE_CLASS),
]
_CONTAINER = [
    Names("env[].valueFrom.configMapKeyRef.name", CONFIG_MAP, keys="key"),
    Names("env[].valueFrom.secretKeyRef.name", SECRET, keys="key"),
    Names("envFrom[].configMapRef.name", CONFIG_MAP),
    Names("envFrom[].secretRef.name", SECRET),
]
_VOLUME = [
    Names("configMap.name", CONFIG_MAP, keys="items[].key"),
    Names("secret.secretName", SECRET, keys="items[].key"),
    Names("projected.sources[].configMap.name", CONFIG_MAP, keys="items[].key"),
    Names("projected.sources[].secret.name", SECRET, keys="items[].key"),
    Names("persistentVolumeClaim.claimName", CLAIM),
    Names("csi.driver", Kind(STORAGE, "CSIDriver")),
    Names("*.secretRef|nodePublishSecretRef.name", SECRET),
    Names("azureFile.secretName", SECRET),
    Names("glusterfs.endpoints", Kind("", "Endpoints")),
    *_under("ephemeral.volumeClaimTemplate.spec.", _CLAIM_SPEC),
]
_POD_SPEC = [
    Names("serviceAccountName", ACCOUNT),
    Names("imagePullSecrets[].name", SECRET),
    Names("priorityClassName", Kind("scheduling.k8s.io", "PriorityClass")),
    Names("runtimeClassName", Kind("node.k8s.io", "RuntimeClass")),
    Names("resourceClaims[].resourceClaimName", Kind(RESOURCE, "ResourceClaim")),
    Names("resourceClaims[].resourceClaimTemplateName", Kind(RESOURCE, "ResourceClaimTemplate")),
    *_under("initContainers|containers[].", _CONTAINER),
    *_under("volumes[].", _VOLUME),
]
_BACKEND = [
    # With this port's name, the backend stands for an action that an annotation describes.
    Names(
        "service.name",
        SERVICE,
        port="port.name|number",
        unless=lambda _, service: fields.first(service, "port.name") == "use-annotation",
    ),
    Names("resource.name"),
]
_BINDING = [Names("roleRef.name"), Names("subjects[].name", ACCOUNT, unless=_is_no_account, may_be_a_hook=True)]
_WEBHOOKS = [Names("webhooks[].clientConfig.service.name", SERVICE, port="port")]

_ROWS: dict[Kind, Iterable[Row]] = {
    SERVICE: [
        Selects(
            "spec.selector",
            is_plain=True,
            ports="spec.ports[].targetPort",
            unless=lambda _, spec: spec.get("type") == "ExternalName",
        )
    ],
    ACCOUNT: [Names("imagePullSecrets[].name", SECRET)],
    CLAIM: _under("spec.", _CLAIM_SPEC),
    kinds.VOLUME: [
        Names("spec.*.secretRef|nodePublishSecretRef|nodeStageSecretRef|nodeExpandSecretRef.name", SECRET),
        Names("spec.csi.controllerPublishSecretRef|controllerExpandSecretRef.name", SECRET),
        Names("spec.volumeAttributesClassName", Kind(STORAGE, "VolumeAttributesClass")),
    ],
    kinds.STATEFUL_SET: [
        Names("spec.serviceName", SERVICE, unless=_is_placeholder),
        *_under("spec.volumeClaimTemplates[].spec.", _CLAIM_SPEC),
    ],
    kinds.AUTOSCALER: [Names("spec.scaleTargetRef.name"), Names("spec.metrics[].object.describedObject.name")],
    Kind("policy", "PodDisruptionBudget"): [Selects("spec.selector")],
    Kind(NETWORKING, "Ingress"): [
        Names("spec.ingressClassName", Kind(NETWORKING, "IngressClass")),
        *_under("spec.defaultBackend.", _BACKEND),
        *_under("spec.rules[].http.paths[].backend.", _BACKEND),
        Names("spec.tls[].secretName", SECRET, patience=_issuers_time),
    ],
    Kind(NETWORKING, "IngressClass"): [Names("spec.parameters.name")],
    Kind(NETWORKING, "NetworkPolicy"): [
        Selects("spec.podSelector", may_be_idle=_denies_all, may_be_a_hook=True),
        # Charts admit clients by a label that no pod needs to have yet.
        Selects(
            "spec.ingress|egress[].from|to[].podSelector",
            unless=lambda _, peer: "namespaceSelector" in peer,
            may_be_idle=_always,
        ),
    ],
    Kind(RBAC, "RoleBinding"): _BINDING,
    Kind(RBAC, "ClusterRoleBinding"): _BINDING,
    Kind(ADMISSION, "ValidatingWebhookConfiguration"): _WEBHOOKS,
    Kind(ADMISSION, "MutatingWebhookConfiguration"): _WEBHOOKS,
    Kind(ADMISSION, "ValidatingAdmissionPolicyBinding"): [
        Names("spec.policyName", Kind(ADMISSION, "ValidatingAdmissionPolicy"))
    ],
    Kind(ADMISSION, "MutatingAdmissionPolicyBinding"): [
        Names("spec.policyName", Kind(ADMISSION, "MutatingAdmissionPolicy"))
    ],
    Kind("apiregistration.k8s.io", "APIService"): [Names("spec.service.name", SERVICE, port="port")],
    kinds.DEFINITION: [Names("spec.conversion.webhook.clientConfig.service.name", SERVICE, port="port")],
    Kind("flowcontrol.apiserver.k8s.io", "FlowSchema"): [
        Names(
            "spec.priorityLevelConfiguration.name", Kind("flowcontrol.apiserver.k8s.io", "PriorityLevelConfiguration")
        )
    ],
    Kind(RESOURCE, "ResourceClaim"): _under("spec.", _DEVICE_REQUESTS),
    Kind(RESOURCE, "ResourceClaimTemplate"): _under("spec.spec.", _DEVICE_REQUESTS),
    Kind(STORAGE, "VolumeAttachment"): [
        Names("spec.source.persistentVolumeName", kinds.VOLUME),
        Names("spec.nodeName", Kind("", "Node")),
    ],
}

REFERENCES: dict[Kind, list[Row]] = {kind: list(rows) for kind, rows in _ROWS.items()} | {
    kind: [*_ROWS.get(kind, ()), *_under(f"{template}spec.", _POD_SPEC)]
    for kind, template in kinds.POD_TEMPLATES.items()
}

# These are large or many, and seldom name anything. One is read only if its manifest has the word.
ONLY_WITH_WORD = {kinds.DEFINITION: "clientConfig", ACCOUNT: "imagePullSecrets"}

# Kubernetes makes these in every namespace, a moment after the namespace itself.
ALWAYS_THERE = {(ACCOUNT, "default"), (CONFIG_MAP, "kube-root-ca.crt")}
