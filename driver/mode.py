"""Which layout the settings ask for in this cluster, and the labels by which a node's slices say what it does."""

from dataclasses import dataclass

from driver import resource_api
from driver.base import DRIVER, Object
from driver.devices import INDIVIDUAL, PCIE_ROOT, Device
from driver.kube import ApiError, Kube
from driver.store import State

AUTO_LABEL = f"{DRIVER}/auto-mode"  # What `auto` has come to mean: grouped or individual.
CAPACITY_LABEL = f"{DRIVER}/consumable-capacity"  # "false" if the API server drops a claim's capacity.requests.
WAITING_LABEL = f"{DRIVER}/waiting"  # "true" while new settings wait for claims.
WAITING_ANNOTATION = f"{DRIVER}/waiting-for"


@dataclass(frozen=True)
class Features:
    """Those of the API server. Without a gate it drops the field, so a dry run shows it."""

    kube: Kube
    node: str
    name: str  # For the slice that is tried.

    async def has_consumable_capacity(self) -> bool:
        return resource_api.kept_consumable_capacity(await self._try(Device("probe", frozenset([0]), {}, grouped=True)))

    async def has_list_attributes(self) -> bool:
        try:
            stored = await self._try(Device("probe", frozenset([0]), {PCIE_ROOT: ("a",)}, grouped=False))
        except ApiError as error:
            if error.code in (400, 422):  # An attribute with nothing left in it is invalid.
                return False
            raise
        return "strings" in str(stored["spec"]["devices"])

    async def _try(self, device: Device) -> Object:
        version = await self.kube.resource_version()
        body = {"metadata": {"name": self.name}, "spec": resource_api.slice_spec(version, self.node, [device], 1, 1)}
        return await self.kube.request("POST", resource_api.path(version, "resourceslices"), body, dryRun="All")


async def auto_is_grouped(state: State, kube: Kube, *, can_group: bool) -> bool:
    """`auto` is decided once. The same claim asks for one CPU in one mode, and for a whole group in the other."""
    if state.layout and state.setting in ("auto", ""):
        return state.layout.grouping != INDIVIDUAL
    if state.layout is None:  # A new node does as the others do.
        path = resource_api.path(await kube.resource_version(), "resourceslices")
        for peer in (await kube.request("GET", path, labelSelector=AUTO_LABEL, limit="1"))["items"]:
            return bool(peer["metadata"]["labels"][AUTO_LABEL] != INDIVIDUAL)
    return can_group
