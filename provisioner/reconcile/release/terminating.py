"""Objects that were deleted, and that a finalizer still holds."""

import re
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from provisioner.api import setback
from provisioner.api.errors import ProvisionerError
from provisioner.api.inventory import Listing
from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.spec import Spec
from provisioner.api.text import brief, epoch, some_of
from provisioner.cluster import namespaces
from provisioner.cluster.client import METADATA_LIST, ApiError
from provisioner.cluster.installed import Installed
from provisioner.reconcile.target import Target

RECHECK = 30.0  # The watch of a kind that no inventory has ends unless it is asked for again.
_REMAINING = re.compile(r"([a-z0-9]+)\.([a-z0-9.-]*) has \d+ resource instances")
_MOST_KINDS_SEARCHED, _MOST_OBJECTS_SEARCHED = 5, 100
_IN_USE = "kubernetes.io/pvc-protection"
# Kubernetes removes these by itself, and what they protect is lost if a person does.
_WAITS_FOR = {
    _IN_USE: "delete the pods that use it",
    "kubernetes.io/pv-protection": "delete the claim that is bound to it",
    "foregroundDeletion": "it goes once its pods and other dependents have",
    "customresourcecleanup.apiextensions.k8s.io": "it goes once the objects of its kind have",
}


@dataclass(frozen=True)
class Terminating:
    ref: Ref
    finalizers: tuple[str, ...]
    since: float

    @classmethod
    def of(cls, ref: Ref, live: Object | None) -> "Terminating | None":
        metadata = (live or {}).get("metadata") or {}
        if "deletionTimestamp" not in metadata:
            return None
        return cls(ref, tuple(metadata.get("finalizers") or ()), epoch(metadata["deletionTimestamp"]))

    @property
    def age(self) -> float:
        return max(0.0, time.time() - self.since)

    def __str__(self) -> str:
        return f"{self.ref} (finalizers: {some_of(self.finalizers)})" if self.finalizers else str(self.ref)


class StillTerminating(ProvisionerError):
    """It stops an action before Helm has changed anything."""

    def __init__(self, message: str, stamps: dict[Ref, str]) -> None:
        super().__init__(message)
        self.stamps = stamps


async def describe(objects: Sequence[Terminating], target: Target) -> str:
    """The first few, and what would let the first one go."""
    first, names = objects[0], some_of([str(item) for item in objects], most=3)
    if not first.finalizers:
        is_namespace = (first.ref.group, first.ref.kind) == ("", "Namespace")
        return names + (await what_holds_namespace(first.ref.name, target) if is_namespace else "")
    if any(finalizer not in _WAITS_FOR for finalizer in first.finalizers):
        return f"{names}; mend the controller that should remove that finalizer, or remove it by hand"
    users = await _users(first.ref, target) if _IN_USE in first.finalizers else []
    return f"{names}; {_WAITS_FOR[first.finalizers[0]]}" + (f" ({some_of(users, most=3)})" if users else "")


async def what_holds_namespace(name: str, target: Target) -> str:
    """The end of a sentence about it, or nothing. Kubernetes names only kinds, so we look for the objects."""
    if not ((ending := await namespaces.termination(target.own, name)) and ending.cause):
        return ""
    for plural, group in _REMAINING.findall(ending.cause)[:_MOST_KINDS_SEARCHED]:
        with suppress(ApiError):  # With the bundle's rights, since these may be other people's.
            if held := await _held_of_kind(group, plural, name, target):
                return f", and it waits for {await describe(held, target)}"
    return f" ({brief(target.redactor(ending.cause), 400)})"


async def watch(objects: Sequence[Terminating], target: Target, installed: Installed) -> None:
    for item in objects:
        if resource := await target.discovery.in_any_version(item.ref):
            installed.watch(resource)


def is_overdue(objects: Sequence[Terminating], spec: Spec) -> bool:
    return any(item.age >= spec.timeout for item in objects)


def next_look(objects: Sequence[Terminating], spec: Spec) -> float:
    """Soon at first, since a watch that has just begun cannot show what went a moment before."""
    ages = [item.age for item in objects]
    return min(max(min(ages), 1.0), RECHECK, *(spec.timeout - age for age in ages if age < spec.timeout))


async def refuse_to_take(reads: Iterable[Object | None], wanted: Iterable[Ref], target: Target) -> None:
    """Helm would write to such an object and report success, and the object would vanish afterwards."""
    going = [(found, live) for live in reads if live and (found := Terminating.of(Ref.of(live), live))]
    listing = Listing.of(wanted if going else (), target.namespace)
    if going := sorted((pair for pair in going if pair[0].ref in listing), key=lambda pair: pair[0].ref):
        what = await describe([found for found, _ in going], target)
        raise StillTerminating(
            f"An earlier object of the same name is still being deleted: {what}. This goes on once it has gone",
            {found.ref: setback.stamp(live) for found, live in going[:1]},
        )


async def _held_of_kind(group: str, plural: str, namespace: str, target: Target) -> list[Terminating]:
    if not (resource := await target.discovery.by_plural(group, plural)):
        return []
    query = {"limit": str(_MOST_OBJECTS_SEARCHED)}
    page = await target.cluster.request("GET", resource.path(namespace), accept=METADATA_LIST, query=query)
    found = (
        Terminating.of(Ref(resource.api_version, resource.kind, namespace, item["metadata"]["name"]), item)
        for item in page.get("items") or []
    )
    return [item for item in found if item and item.finalizers]


async def _users(claim: Ref, target: Target) -> list[str]:
    with suppress(ApiError):
        return [
            pod["metadata"]["name"]
            async for pod in target.cluster.pages(f"/api/v1/namespaces/{claim.namespace}/pods")
            for volume in pod["spec"].get("volumes") or []
            if volume.get("persistentVolumeClaim", {}).get("claimName") == claim.name
        ]
    return []
