"""From a kind to its place in the API."""

from dataclasses import dataclass, replace
from urllib.parse import quote

from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.cluster.client import ApiError, Cluster

_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json"


@dataclass(frozen=True)
class Resource:
    api_version: str
    kind: str
    plural: str
    namespaced: bool
    verbs: frozenset[str]
    has_status: bool = False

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
        return self._known[api_version].get(kind)

    async def locate(self, ref: Ref, default_namespace: str = "") -> tuple[Ref, str | None]:
        """The reference with its real namespace, and its path unless the kind is not served."""
        resource = await self.find(ref.api_version, ref.kind)
        ref = resource.place(ref, default_namespace) if resource else ref
        return ref, resource.path(ref.namespace, ref.name) if resource and ref.name else None

    async def preferred(self, group: str, kind: str, *, fresh: bool = False) -> Resource | None:
        for version in (await self._cluster.get(f"/apis/{quote(group)}") or {}).get("versions", []):
            if resource := await self.find(version["groupVersion"], kind, fresh=fresh):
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

    async def everything(self, *, skip_unavailable: bool = True) -> list[Resource]:
        groups = (await self._cluster.request("GET", "/apis"))["groups"]
        found: dict[tuple[str, str], Resource] = {}
        core: Object = {"name": "", "versions": [{"groupVersion": "v1"}]}
        for group in [core, *groups]:
            for version in group["versions"]:  # The preferred one comes first.
                try:
                    for resource in await self._load(version["groupVersion"]):
                        found.setdefault((group["name"], resource.kind), resource)
                except ApiError as error:
                    if error.code != 503 or not skip_unavailable:  # That is an aggregated API that is down.
                        raise ApiError(error.code, f"{version['groupVersion']}: {error}") from error
        return list(found.values())

    async def _load(self, api_version: str) -> list[Resource]:
        listing = await self._cluster.get(_root(api_version)) or {}
        names = {each["name"] for each in listing.get("resources") or []}
        self._known[api_version] = {
            each["kind"]: Resource(
                api_version,
                each["kind"],
                each["name"],
                each["namespaced"],
                frozenset(each.get("verbs") or ()),
                f"{each['name']}/status" in names,
            )
            for each in listing.get("resources") or []
            if "/" not in each["name"]
        }
        return list(self._known[api_version].values())


def _root(api_version: str) -> str:
    return f"/{'apis' if '/' in api_version else 'api'}/{quote(api_version)}"
