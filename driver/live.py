"""What the cluster says of one node's claims and devices."""

from collections.abc import AsyncIterator

from driver import devices, resource_api
from driver.base import DRIVER, DriverError, Object
from driver.devices import INDIVIDUAL
from driver.kube import ApiError, Kube, garbled
from driver.resource_api import Claim

_PAGE = "500"  # No selector finds a node's claims, so all of the cluster's pass by.


class NoSuchClaim(DriverError):
    pass


class Live:
    def __init__(self, node: str, kube: Kube) -> None:
        self._node = node
        self._kube = kube

    async def claim(self, namespace: str, name: str, uid: str) -> Claim:
        path = resource_api.path(await self._kube.resource_version(), "resourceclaims", namespace, name)
        try:
            body = await self._kube.request("GET", path)
        except ApiError as error:
            if error.code == 404 and f'"{name}" not found' in str(error):  # A proxy's 404 does not name it.
                raise NoSuchClaim(str(error)) from error
            raise
        if body["metadata"]["uid"] != uid:
            raise NoSuchClaim("it was replaced by another claim of the same name; recreate the pod")
        if not (claim := resource_api.read_claim(body, self._node)).allocation.results:
            raise NoSuchClaim(f"it has no CPUs allocated on the node {self._node}")
        return claim

    async def allocated(self) -> dict[str, Claim]:
        """By UID. The scheduler has placed these, whether or not they are prepared yet."""
        claims = {}
        async for body in self._items("resourceclaims"):
            if (claim := resource_api.read_claim(body, self._node)).allocation.results:
                claims[body["metadata"]["uid"]] = claim
        return claims

    async def published(self) -> dict[int, int]:
        """The CPU of each individual device, by its number, in the newest slices."""
        selector = f"spec.nodeName={self._node},spec.driver={DRIVER}"
        specs = [body["spec"] async for body in self._items("resourceslices", fieldSelector=selector)]
        newest = max((spec["pool"]["generation"] for spec in specs), default=0)
        listed = [
            device for spec in specs if spec["pool"]["generation"] == newest for device in spec.get("devices") or []
        ]
        return {
            devices.index_of(device["name"]): cpu
            for device in listed
            if devices.grouping_of(device["name"]) == INDIVIDUAL and (cpu := resource_api.cpu_of(device)) is not None
        }

    async def _items(self, plural: str, **query: str) -> AsyncIterator[Object]:
        path, query = resource_api.path(await self._kube.resource_version(), plural), query | {"limit": _PAGE}
        while True:
            listing = await self._kube.request("GET", path, None, **query)
            if "items" not in listing:  # It must not pass for an empty list, which would release every claim.
                raise garbled(path)
            for item in listing["items"] or []:
                yield item
            if not (token := listing.get("metadata", {}).get("continue")):
                return
            query["continue"] = token
