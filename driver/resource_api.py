"""The shapes of resource.k8s.io. All that differs between Kubernetes versions is here."""

import re
from dataclasses import dataclass
from decimal import Decimal

from driver.base import CAPACITY, DRIVER, DriverError, Object
from driver.devices import Device

GROUP = "resource.k8s.io"
VERSION = "v1"

KUBELET_SERVICES = ("k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin",)
KUBELET_VERSIONS = ("v1.DRAPlugin",)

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


def path(version: str, plural: str, namespace: str = "", name: str = "") -> str:
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"/apis/{GROUP}/{version}{scope}/{plural}" + (f"/{name}" if name else "")


def slice_spec(version: str, node: str, devices: list[Device], generation: int, slice_count: int) -> Object:
    return {
        "driver": DRIVER,
        "nodeName": node,
        "pool": {"name": node, "generation": generation, "resourceSliceCount": slice_count},
        "devices": [_device(version, each) for each in devices],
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
            each["request"],
            each["device"],
            _quantity(each["consumedCapacity"][CAPACITY]) if CAPACITY in each.get("consumedCapacity", {}) else None,
            each.get("shareID"),
            bool(each.get("adminAccess")),
        )
        for each in found.get("results") or []
        if each["driver"] == DRIVER and node in (None, each["pool"])
    )
    configs = tuple(
        Config(
            f"status.allocation.devices.config[{index}].opaque.parameters",
            each["opaque"].get("parameters"),
            tuple(each.get("requests") or ()),
            each.get("source") == "FromClass",
        )
        for index, each in enumerate(found.get("config") or [])
        if each.get("opaque", {}).get("driver") == DRIVER
    )
    return Allocation(results, configs)


def reserved_for(claim: Object) -> frozenset[str]:
    """The UIDs of the pods that may use the claim."""
    return frozenset(each["uid"] for each in claim.get("status", {}).get("reservedFor") or [])


def _device(version: str, device: Device) -> Object:
    kinds = {bool: "bool", int: "int", str: "string"}
    body: Object = {"attributes": {key: {kinds[type(value)]: value} for key, value in device.attributes.items()}}
    if device.grouped:
        count = len(device.cpus)
        quantity = str(count) if count % 1000 else f"{count // 1000}k"  # As the server will return it.
        body |= {"capacity": {CAPACITY: {"value": quantity}}, "allowMultipleAllocations": True}
    return {"name": device.name, **body}


def _quantity(text: str) -> Decimal:
    match = re.fullmatch(r"([+-]?[0-9.]+(?:[eE][+-]?[0-9]+)?)(Ki|[numkMG]?)", text)
    if not match:
        raise DriverError(f"{text} is not a number of CPUs")
    return Decimal(match[1]) * 1024 if match[2] == "Ki" else Decimal(match[1]).scaleb(_SUFFIXES[match[2]])
