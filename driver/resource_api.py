"""The shapes of resource.k8s.io. All that differs between Kubernetes versions is here."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from driver.base import CAPACITY, DRIVER, DriverError, Object
from driver.devices import Device

GROUP = "resource.k8s.io"
VERSIONS = ("v1", "v1beta2", "v1beta1", "v1alpha3")  # Best first. Today's allocation model begins with the last.
OLDER_VERSIONS = ("v1alpha2", "v1alpha1")

# The three services share their messages. Each kubelet picks the registration string that it knows.
KUBELET_SERVICES = (
    "k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin",
    "k8s.io.kubelet.pkg.apis.dra.v1beta1.DRAPlugin",
    "v1alpha3.Node",
)
KUBELET_VERSIONS = ("v1.DRAPlugin", "v1beta1.DRAPlugin", "1.0.0")

LAST_MINOR_WITH_FIXED_CLAIM_NAMES = 27
_CONFIG_PATHS = {
    "ResourceClaim": "spec.devices.config",
    "ResourceClaimTemplate": "spec.spec.devices.config",
    "DeviceClass": "spec.config",
}
_SUFFIXES = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9}


@dataclass(frozen=True)
class Result:
    request: str
    device: str
    cpus: Decimal | None = None  # None means all of the device.
    share_id: str | None = None
    admin_access: bool = False


@dataclass(frozen=True)
class Config:
    path: str
    parameters: Object
    requests: tuple[str, ...] = ()
    from_class: bool = False


@dataclass(frozen=True)
class Allocation:
    """Our part, on one node, of what the scheduler gave a claim."""

    results: tuple[Result, ...]
    configs: tuple[Config, ...] = ()


@dataclass(frozen=True)
class Claim:
    namespace: str
    name: str
    allocation: Allocation
    pods: frozenset[str]  # Their UIDs.
    other_consumers: tuple[str, ...] = ()  # Such as a PodGroup, whose pods the claim does not name.


@dataclass(frozen=True)
class PodClaim:
    """One entry of a pod's `resourceClaims`."""

    entry: str
    template: str
    name: str | None  # None until a claim is made from the template.


def choose_version(served: Collection[str], usable: Sequence[str] = VERSIONS) -> str:
    if found := next((version for version in usable if version in served), None):
        return found
    if served:
        raise DriverError(f"The cluster serves only {GROUP}/{', '.join(served)}; upgrade to Kubernetes 1.31 or later.")
    raise DriverError(
        f"The cluster does not serve {GROUP}. Use Kubernetes 1.34 or later; on 1.31 to 1.33, turn on the feature gate "
        "DynamicResourceAllocation, and that API with kube-apiserver's --runtime-config."
    )


def server_minor(version: Object) -> int:
    """From /version. Providers write `28+` or `v1.33.4+k3s1`, and some builds leave one of the fields empty."""
    match = re.match(r"v?1\.(\d+)", version.get("gitVersion", "")) or re.match(r"(\d+)", version.get("minor", ""))
    if not match:
        raise DriverError(f"Cannot read the server's version from {version.get('gitVersion')!r}.")
    return int(match[1])


def pod_claims(pod: Object, *, fixed_names: bool) -> list[PodClaim]:
    statuses = {status["name"]: status for status in pod.get("status", {}).get("resourceClaimStatuses") or []}
    found = []
    for entry in pod["spec"].get("resourceClaims") or []:
        source = entry.get("source", entry)  # Wrapped up to 1.30.
        name, template = source.get("resourceClaimName"), source.get("resourceClaimTemplateName", "")
        if not name and fixed_names:
            name = f"{pod['metadata']['name']}-{entry['name']}"
        elif not name and entry["name"] in statuses:
            name = statuses[entry["name"]].get("resourceClaimName")
            if not name:  # The control plane found that the pod needs none.
                continue
        found.append(PodClaim(entry["name"], template, name))
    return found


def requested_classes(claim_spec: Object) -> set[str]:
    requests = claim_spec.get("devices", {}).get("requests") or []
    options = [
        option for request in requests for option in request.get("firstAvailable") or [request.get("exactly", request)]
    ]
    return {option.get("deviceClassName", "") for option in options} | {claim_spec.get("resourceClassName", "")}


def spec_configs(kind: str, body: Object) -> list[Config]:
    """Our parameters in a claim, a template or a class. The body may have any shape."""
    where = _CONFIG_PATHS.get(kind, "")
    entries = _dig(body, where)
    return [
        Config(
            f"{where}[{index}].opaque.parameters", _dig(entry, "opaque.parameters"), from_class=kind == "DeviceClass"
        )
        for index, entry in enumerate(entries if isinstance(entries, list) else [])
        if _dig(entry, "opaque.driver") == DRIVER
    ]


def path(version: str, plural: str, namespace: str = "", name: str = "") -> str:
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"/apis/{GROUP}/{version}{scope}/{plural}" + (f"/{name}" if name else "")


def slice_spec(version: str, node: str, devices: list[Device], generation: int, slice_count: int) -> Object:
    return {
        "driver": DRIVER,
        "nodeName": node,
        "pool": {"name": node, "generation": generation, "resourceSliceCount": slice_count},
        "devices": [_device(version, device) for device in devices],
    }


def kept_consumable_capacity(stored_slice: Object) -> bool:
    """Without the gate DRAConsumableCapacity, the API server drops the field in silence."""
    device = stored_slice["spec"]["devices"][0]
    return bool(device.get("basic", device).get("allowMultipleAllocations"))


def allocation(claim: Object, node: str | None) -> Allocation:
    """With no node, the results on any."""
    found = claim.get("status", {}).get("allocation", {}).get("devices", {})
    results = tuple(
        Result(
            result["request"],
            result["device"],
            _quantity(result["consumedCapacity"][CAPACITY]) if CAPACITY in result.get("consumedCapacity", {}) else None,
            result.get("shareID"),
            bool(result.get("adminAccess")),
        )
        for result in found.get("results") or []
        if result["driver"] == DRIVER and node in (None, result["pool"])
    )
    configs = tuple(
        Config(
            f"status.allocation.devices.config[{index}].opaque.parameters",
            config["opaque"].get("parameters"),
            tuple(config.get("requests") or ()),
            config.get("source") == "FromClass",
        )
        for index, config in enumerate(found.get("config") or [])
        if config.get("opaque", {}).get("driver") == DRIVER
    )
    return Allocation(results, configs)


def reserved_for(claim: Object) -> frozenset[str]:
    """The UIDs of the pods that may use the claim."""
    return frozenset(consumer["uid"] for consumer in claim.get("status", {}).get("reservedFor") or [])


def read_claim(body: Object, node: str) -> Claim:
    consumers = body.get("status", {}).get("reservedFor") or []
    others = [entry for entry in consumers if entry.get("apiGroup") or entry.get("resource", "pods") != "pods"]
    pods = reserved_for(body) - {entry["uid"] for entry in others}
    names = tuple(f"{entry['resource']}/{entry['name']}" for entry in others)
    return Claim(body["metadata"]["namespace"], body["metadata"]["name"], allocation(body, node), pods, names)


def cpu_of(device: Object) -> int | None:
    attributes = device.get("basic", device).get("attributes") or {}
    cpu: int | None = (attributes.get(f"{DRIVER}/cpuID") or attributes.get("cpuID") or {}).get("int")
    return cpu


def _device(version: str, device: Device) -> Object:
    body: Object = {"attributes": {key: _attribute(value) for key, value in device.attributes.items()}}
    if device.grouped:
        count = len(device.cpus) - device.withheld
        quantity = str(count) if count % 1000 else f"{count // 1000}k"  # As the server will return it.
        capacity = quantity if version == "v1alpha3" else {"value": quantity}
        body |= {"capacity": {CAPACITY: capacity}, "allowMultipleAllocations": True}
    return {"name": device.name, **({"basic": body} if version in ("v1alpha3", "v1beta1") else body)}


def _attribute(value: int | bool | str | tuple[str, ...]) -> Object:
    if isinstance(value, tuple):
        return {"strings": list(value)}
    return {{bool: "bool", int: "int", str: "string"}[type(value)]: value}


def _dig(value: Any, where: str) -> Any:
    for key in where.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _quantity(text: str) -> Decimal:
    match = re.fullmatch(r"([+-]?[0-9.]+(?:[eE][+-]?[0-9]+)?)(Ki|[numkMG]?)", text)
    if not match:
        raise DriverError(f"{text} is not a number of CPUs")
    return Decimal(match[1]) * 1024 if match[2] == "Ki" else Decimal(match[1]).scaleb(_SUFFIXES[match[2]])
