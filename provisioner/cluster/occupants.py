"""What would be lost with a Namespace, a CRD or a volume. It changes nothing."""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace
from functools import partial

from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.ownership import is_automatic
from provisioner.cluster.client import METADATA, METADATA_LIST, REQUEST_TIMEOUT, ApiError, Cluster, items_of
from provisioner.cluster.discovery import Discovery, GroupDown, Resource, unless_down


class Unsearchable(Exception):
    """The cluster cannot say what is inside, and waiting may not change that."""


class Occupants:
    """For one search. `goes` says whether an object is to be deleted in its own right."""

    def __init__(self, cluster: Cluster, discovery: Discovery, goes: Callable[[Object], bool]) -> None:
        self._cluster = cluster
        self._discovery = discovery
        self._goes = goes
        self._owners: dict[str, bool] = {}  # By UID, whether it stays.

    async def first(self, holder: Object) -> Ref | None:
        """An object that is meant to stay, and needs the holder."""
        try:
            async for occupant in self._within(holder):
                if await self._stays(occupant):
                    return Ref.of(occupant)
        except GroupDown as error:
            if error.code == 403 and Ref.of(holder).kind != "Namespace":  # The bundle's account lacks a right.
                raise
            raise Unsearchable(str(error)) from error
        return None

    async def _within(self, holder: Object) -> AsyncIterator[Object]:
        ref, spec = Ref.of(holder), holder.get("spec") or {}
        if ref.kind == "Namespace":
            resources, down = await self._discovery.all_groups()
            if down:
                raise down[0]
            for resource in resources:
                if resource.namespaced and {"list", "delete"} <= resource.verbs and resource.kind != "Event":
                    async for occupant in self._all(resource, partial(self._page_in, ref.name)):
                        yield occupant
        elif ref.kind == "CustomResourceDefinition":
            if not (served := [version["name"] for version in spec["versions"] if version.get("served")]):
                raise Unsearchable("none of its versions is served")
            stored = [version["name"] for version in spec["versions"] if version.get("storage")]
            version, names = min(served, key=lambda name: name not in stored), spec["names"]  # It needs no conversion.
            if holder.get("status", {}).get("acceptedNames", {}).get("plural"):  # Otherwise it was never served.
                resource = Resource(f"{spec['group']}/{version}", names["kind"], names["plural"], False, frozenset())
                async for occupant in self._all(resource, self._page_of_crd):
                    yield occupant
        elif claim := spec.get("claimRef"):
            claim_ref = Ref("v1", "PersistentVolumeClaim", claim.get("namespace", ""), claim.get("name", ""))
            if bound := await self._read(claim_ref):
                yield bound

    async def _all(
        self, resource: Resource, read: Callable[[Resource, str], Awaitable[Object]]
    ) -> AsyncIterator[Object]:
        token = ""
        while True:
            page = await read(resource, token)
            for item in page["items"]:
                yield {**item, "apiVersion": resource.api_version, "kind": resource.kind}
            if not (token := page.get("metadata", {}).get("continue")):
                return

    async def _page_in(self, namespace: str, resource: Resource, token: str) -> Object:
        try:
            read = partial(self._page, resource.path(namespace), token)
            return await unless_down(self._cluster, resource.api_version, read)
        except ApiError as error:
            if error.code == 404:  # Its CRD has just been deleted.
                return {"items": []}
            raise

    async def _page_of_crd(self, resource: Resource, token: str) -> Object:
        try:
            return await self._page(resource.path(), token, REQUEST_TIMEOUT)
        except ApiError as error:
            if error.code < 500:
                raise
            raise Unsearchable(str(error)) from error

    async def _page(self, path: str, token: str, timeout: float) -> Object:
        """A list with a limit and no selector is answered even while a dead webhook keeps the server's cache empty."""
        query = {"limit": "200", "continue": token}
        page = await self._cluster.request("GET", path, query=query, accept=METADATA_LIST, timeout=timeout)
        return {**page, "items": items_of(page, path)}

    async def _stays(self, occupant: Object) -> bool:
        metadata = occupant["metadata"]
        if "deletionTimestamp" in metadata or is_automatic(occupant) or self._goes(occupant):
            return False
        links = metadata.get("ownerReferences") or []
        for link in links:  # Garbage collection takes it once all its owners are gone.
            if link["uid"] not in self._owners:
                self._owners[link["uid"]] = True  # In case the owners form a cycle.
                self._owners[link["uid"]] = await self._owner_stays(link, metadata.get("namespace", ""))
        return not links or any(self._owners[link["uid"]] for link in links)

    async def _owner_stays(self, link: Object, namespace: str) -> bool:
        ref = Ref(link["apiVersion"], link["kind"], namespace, link["name"])
        owner = await unless_down(self._cluster, ref.api_version, lambda _: self._read(ref))
        return owner is not None and owner["metadata"]["uid"] == link["uid"] and await self._stays(owner)

    async def _read(self, ref: Ref) -> Object | None:
        resource = await self._discovery.in_any_version(ref)
        found = resource and await self._cluster.get(resource.path(ref.namespace, ref.name), accept=METADATA)
        ref = replace(ref, api_version=resource.api_version) if resource else ref
        return {**found, "apiVersion": ref.api_version, "kind": ref.kind} if found else None
