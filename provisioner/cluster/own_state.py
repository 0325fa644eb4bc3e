"""The ConfigMaps that we keep in the system namespace for one object: a bundle's inventory, and an anchor."""

from dataclasses import dataclass

from provisioner.api.errors import ProvisionerError
from provisioner.api.inventory import Inventory
from provisioner.api.manifests import Ref
from provisioner.api.names import API_VERSION, GROUP, STATE, Object
from provisioner.api.spec import Bundle
from provisioner.api.stored import Stored
from provisioner.cluster import namespaces
from provisioner.cluster.client import METADATA, ApiError, Cluster

INVENTORY_PREFIX = f"{GROUP}.inventory."
_KEY = "inventory.json"


@dataclass(frozen=True)
class _ConfigMaps:
    cluster: Cluster
    system_namespace: str

    def _path(self, name: str = "") -> str:
        return f"/api/v1/namespaces/{self.system_namespace}/configmaps/{name}".removesuffix("/")

    async def _create(self, body: Object) -> bool:
        """Return False if it exists."""
        try:
            await self.cluster.request("POST", self._path(), body, accept=METADATA)
        except ApiError as error:
            if error.code == 404 and not await namespaces.phase(self.cluster, self.system_namespace):
                await namespaces.require(self.cluster, self.system_namespace, self.cluster)
                return await self._create(body)
            if error.code != 409:
                raise
            return False
        return True

    async def _delete(self, name: str) -> None:
        try:
            await self.cluster.request("DELETE", self._path(name))
        except ApiError as error:
            if error.code != 404:
                raise


@dataclass(frozen=True)
class Anchor(_ConfigMaps):
    """`kubectl delete --cascade=orphan` leaves no trace on an object, but takes its anchor's owner away."""

    owner: Stored

    async def ensure(self, *, is_new: bool) -> None:
        if is_new or not await self.cluster.get(self._path(self._name), accept=METADATA):
            owner = {"apiVersion": API_VERSION, "kind": self.owner.kind, "name": self.owner.name, "uid": self.owner.uid}
            metadata = {"name": self._name, "labels": {STATE: "anchor"}, "ownerReferences": [owner]}
            await self._create({"metadata": metadata})

    async def uid(self) -> str:
        """It is random, lasts as long as the owner, and is known only to those who may read the system namespace."""
        await self.ensure(is_new=False)
        return str((await self.cluster.request("GET", self._path(self._name), accept=METADATA))["metadata"]["uid"])

    async def is_orphaned(self) -> bool:
        anchor = await self.cluster.get(self._path(self._name), accept=METADATA)
        return anchor is not None and not anchor["metadata"].get("ownerReferences")

    async def delete(self) -> None:
        await self._delete(self._name)

    @property
    def _name(self) -> str:
        """By UID, because a restore may strip the owner of an earlier object's anchor."""
        return f"{GROUP}.anchor.{self.owner.uid}"


@dataclass(frozen=True)
class OwnState(_ConfigMaps):
    bundle: Bundle
    account: Ref | None = None  # The ServiceAccount that the controller runs as, if it runs in the cluster.

    async def read_inventory(self) -> Inventory | None:
        stored = await self.cluster.get(self._path(self._inventory))
        try:
            return Inventory.from_text(stored.get("data", {}).get(_KEY, "")) if stored else None
        except ValueError as error:
            raise ProvisionerError(
                f"Cannot use the ConfigMap {self.system_namespace}/{self._inventory}, which lists this bundle's "
                f"objects: {error}. Restore it, or delete it to have it made again from Helm's records."
            ) from error

    async def write_inventory(self, inventory: Inventory, *, is_new: bool) -> None:
        """It has no owner, so that it is still there for a BundleDeployment that is restored with a new UID."""
        body = {
            "metadata": {"name": self._inventory, "labels": {STATE: "inventory"}},
            "data": {_KEY: inventory.as_text()},
        }
        if is_new and await self._create(body):
            return
        try:
            await self.cluster.request("PUT", self._path(self._inventory), body, accept=METADATA)
        except ApiError as error:
            if error.code != 404 or not await self._create(body):
                raise

    async def delete_inventory(self) -> None:
        await self._delete(self._inventory)

    @property
    def anchor(self) -> Anchor:
        return Anchor(self.cluster, self.system_namespace, self.bundle)

    @property
    def _inventory(self) -> str:
        return INVENTORY_PREFIX + self.bundle.name
