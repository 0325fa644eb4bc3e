"""A ConfigMap in the system namespace with one small JSON entry for each cluster. A write carries only what changed."""

import json
from collections.abc import Mapping
from typing import Any

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import GROUP, STATE, Object
from provisioner.cluster.client import METADATA, ApiError, Cluster
from provisioner.cluster.objects import read_data_strictly

FORMAT_VERSION = 1
_VERSION_KEY = "formatVersion"


class Shelf:
    """It has no owner, so that it is still there after a restore, which gives every object a new UID."""

    def __init__(self, cluster: Cluster, namespace: str, name: str) -> None:
        self._cluster, self._namespace, self._name = cluster, namespace, f"{GROUP}.{name}"
        self._collection = f"/api/v1/namespaces/{namespace}/configmaps"
        self._path = f"{self._collection}/{self._name}"

    async def read(self) -> dict[str, Any]:
        data = await read_data_strictly(self._cluster, "ConfigMap", self._namespace, self._name) or {}
        try:
            entries = {key: json.loads(text) for key, text in data.items()}
        except ValueError:
            raise self.damaged() from None
        if (version := entries.pop(_VERSION_KEY, FORMAT_VERSION)) != FORMAT_VERSION:
            raise ProvisionerError(f"The ConfigMap {self._name} has format {version}; run the newer hub that wrote it.")
        return entries

    def damaged(self) -> ProvisionerError:
        return ProvisionerError(
            f"The ConfigMap {self._namespace}/{self._name} is damaged. Restore it, or delete it to have it made "
            "again from the clusters that answer."
        )

    async def change(self, changes: Mapping[str, object]) -> bool:
        """None removes an entry. Return False if the ConfigMap is missing, and so needs `create`."""
        # Without managedFields, which would list every key a second time.
        patch = {"metadata": {"managedFields": [{}]}, "data": _data(changes)}
        try:
            await self._cluster.patch(self._path, patch)
        except ApiError as error:
            if error.code == 422 and "Too long" in str(error):
                raise ProvisionerError(f"The ConfigMap {self._name} is full; use fewer clusters.") from error
            if error.code != 404:
                raise
            return False
        return True

    async def create(self, entries: Mapping[str, object]) -> None:
        metadata = {"name": self._name, "labels": {STATE: "fleet"}}
        body = {"metadata": metadata, "data": _data({**entries, _VERSION_KEY: FORMAT_VERSION})}
        await self._cluster.request("POST", self._collection, body, accept=METADATA)

    async def delete(self) -> None:
        try:
            await self._cluster.request("DELETE", self._path)
        except ApiError as error:
            if error.code != 404:
                raise


def _data(entries: Mapping[str, object]) -> Object:
    return {key: None if value is None else json.dumps(value, separators=(",", ":")) for key, value in entries.items()}
