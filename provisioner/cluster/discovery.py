"""From a kind to its place in the API."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import TypeVar
from urllib.parse import quote

from provisioner import tasks
from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.cluster.client import REQUEST_TIMEOUT, ApiError, Cluster, garbled_answer
from provisioner.cluster.health import is_custom_group

PATIENCE = 5.0  # After as long, Kubernetes itself calls an aggregated API unavailable.
MOST_VERSIONS = 2000
_GROUPS_AT_ONCE = 8
_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json"

_T = TypeVar("_T")


class GroupDown(ApiError):
    """An aggregated API or a CRD's group keeps failing, while the API server itself answers."""


@dataclass(frozen=True)
class Resource:
    api_version: str
    kind: str
    plural: str
    namespaced: bool
    verbs: frozenset[str]
    has_status: bool = False

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def path(self, namespace: str = "", name: str = "") -> str:
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace and self.namespaced else ""
        return f"{_root(self.api_version)}{scope}/{self.plural}" + (f"/{quote(name, safe='')}" if name else "")

    def place(self, ref: Ref, default_namespace: str) -> Ref:
        """The reference with the namespace that the object really has."""
        return replace(ref, namespace=(ref.namespace or default_namespace) if self.namespaced else "")


class Discovery:
    """Remembers what it found, and asks again for what it did not: a CRD may arrive at any time."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._known: dict[str, dict[str, Resource]] = {}

    async def find(self, api_version: str, kind: str, *, fresh: bool = False) -> Resource | None:
        if fresh or kind not in self._known.get(api_version, {}):
            await self._load(api_version)
        return self._known.get(api_version, {}).get(kind)

    async def locate(self, ref: Ref, default_namespace: str = "") -> tuple[Ref, str | None]:
        """The reference with its real namespace, and its path unless the kind is not served."""
        resource = await self.find(ref.api_version, ref.kind)
        ref = resource.place(ref, default_namespace) if resource else ref
        return ref, resource.path(ref.namespace, ref.name) if resource and ref.name else None

    async def preferred(self, group: str, kind: str, *, fresh: bool = False) -> Resource | None:
        for version in await self._read(f"/apis/{quote(group)}", "versions"):
            if resource := await self.find(version["groupVersion"], kind, fresh=fresh):
                return resource
        return None

    async def by_plural(self, group: str, plural: str) -> Resource | None:
        versions = await self._read(f"/apis/{quote(group)}", "versions") if group else [{"groupVersion": "v1"}]
        for version in versions:
            for resource in await self._load(version["groupVersion"]):
                if resource.plural == plural:
                    return resource
        return None

    async def in_any_version(self, ref: Ref, *, fresh: bool = False) -> Resource | None:
        """An object outlives the API version under which it was listed."""
        resource = await self.find(ref.api_version, ref.kind, fresh=fresh)
        return resource or (await self.preferred(ref.group, ref.kind, fresh=fresh) if ref.group else None)

    async def advertised_versions(self, group: str, kind: str) -> set[str]:
        """As the list of all groups has them, which is what Helm reads. It trails a new CRD's own group."""
        listing = await self._cluster.request("GET", "/apis", accept=_AGGREGATED)
        return {
            version["version"]
            for entry in listing.get("items") or listing.get("groups") or []
            if entry.get("metadata", entry).get("name") == group
            for version in entry.get("versions") or []
            if "groupVersion" in version  # A server before 1.30 lists no kinds here.
            or any(
                (resource.get("responseKind") or {}).get("kind") == kind for resource in version.get("resources", [])
            )
        }

    async def everything(self) -> list[Resource]:
        """Without the groups that are down."""
        return (await self.all_groups())[0]

    async def all_groups(self) -> tuple[list[Resource], list[GroupDown]]:
        """Each kind in its preferred version, and the failures of the groups whose kinds are missing from those."""
        groups = await self._read("/apis", "groups")
        versions = ["v1", *(version["groupVersion"] for group in groups for version in group["versions"])]
        down: list[GroupDown] = []
        turns = asyncio.Semaphore(_GROUPS_AT_ONCE)

        async def load(version: str) -> list[Resource]:
            try:
                async with turns:
                    return await unless_down(self._cluster, version, partial(self._load, version))
            except GroupDown as error:
                down.append(error)
                return []

        loads = [asyncio.create_task(load(version)) for version in versions]
        found: dict[tuple[str, str], Resource] = {}
        try:
            for resource in chain.from_iterable(await asyncio.gather(*loads)):  # The preferred version comes first.
                found.setdefault((resource.group, resource.kind), resource)
        finally:
            await tasks.end(*loads)
        return list(found.values()), sorted(down, key=str)

    async def _read(self, path: str, field: str, timeout: float = REQUEST_TIMEOUT) -> list[Object]:
        """Only a 404 means that there is nothing."""
        try:
            answer = await self._cluster.request("GET", path, timeout=timeout)
        except ApiError as error:
            if error.code == 404 and path not in ("/apis", "/api/v1"):
                return []
            raise
        if field not in answer:
            raise garbled_answer(path)
        return answer[field] or []

    async def _load(self, api_version: str, timeout: float = REQUEST_TIMEOUT) -> list[Resource]:
        entries = await self._read(_root(api_version), "resources", timeout)
        names = {entry["name"] for entry in entries}
        kinds = {
            entry["kind"]: Resource(
                api_version,
                entry["kind"],
                entry["name"],
                entry["namespaced"],
                frozenset(entry.get("verbs") or ()),
                f"{entry['name']}/status" in names,
            )
            for entry in entries
            if "/" not in entry["name"]
        }
        self._known.pop(api_version, None)
        if kinds:
            self._known[api_version] = kinds
        if len(self._known) > MOST_VERSIONS:  # Nothing tells us when a CRD goes.
            del self._known[next(iter(self._known))]
        return list(kinds.values())


async def unless_down(cluster: Cluster, api_version: str, read: Callable[[float], Awaitable[_T]]) -> _T:
    """For a search through everyone's groups. `read` is given the seconds that it may take.

    The failure of a built-in group, or of the whole server, is raised as it is, since it is worth waiting for.
    """
    if not is_custom_group(api_version.rpartition("/")[0]):
        return await read(REQUEST_TIMEOUT)
    has_failed = False
    while True:
        try:
            return await read(PATIENCE)
        except ApiError as error:
            if error.code == 404:
                raise
            await cluster.request("GET", "/api")
            if has_failed:
                cause = str(error) if api_version in str(error) else f"{api_version}: {error}"
                raise GroupDown(error.code, cause) from error
            has_failed = True
            await asyncio.sleep(min(error.retry_after or 1, PATIENCE))


def _root(api_version: str) -> str:
    return f"/{'apis' if '/' in api_version else 'api'}/{quote(api_version)}"
