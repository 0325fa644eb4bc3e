"""Every BundleSet as the watch last showed it, so that one set can tell which bundles the others want."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from provisioner.api import kubeyaml
from provisioner.api.names import ORPHAN_FINALIZER, REFRESH, Object
from provisioner.api.selector import Selector
from provisioner.api.set_names import SETS
from provisioner.cluster import watch
from provisioner.cluster.client import JSON, METADATA_LIST, Cluster, items_of
from provisioner.cluster.watch_health import WatchHealth
from provisioner.fleet.rollout import requests

Generations = Mapping[str, int]  # By UID.


@dataclass(frozen=True)
class Claim:
    """Which bundles a set wants where."""

    selector: Selector
    bundles: frozenset[str]

    @classmethod
    def of(cls, body: Object) -> "Claim":
        listed = [] if "deletionTimestamp" in body["metadata"] else body["spec"]["bundles"]
        selector = Selector.model_validate(body["spec"]["clusterSelector"])
        return cls(selector, frozenset(bundle["name"] for bundle in listed))


def claimants(claims: Mapping[str, Claim], asking: str, bundle: str, labels: Mapping[str, str]) -> list[str]:
    wanting = (name for name, claim in claims.items() if bundle in claim.bundles and claim.selector.matches(labels))
    return [name for name in wanting if name != asking]


class Sets:
    def __init__(self, cluster: Cluster, changed: Callable[[str, bool], None]) -> None:
        """`changed` is given a set's name, and whether what it claims has changed as well."""
        self.health = WatchHealth(SETS)
        # Both are replaced whole, so whoever holds one has it as it was.
        self.claims: Mapping[str, Claim] = {}
        self.generations: Generations = {}
        self._cluster, self._changed = cluster, changed
        self._essences: dict[str, tuple[str, int, object]] = {}

    async def run(self) -> None:
        await watch.keep_watching(self._cluster, SETS, {}, JSON, self.health, self.read_all, self._hear)

    async def are_still(self, generations: Generations) -> bool:
        """Asks the API server, since a watch may lag."""
        live = await self._cluster.items(SETS, accept=METADATA_LIST)
        return {body["metadata"]["uid"]: body["metadata"]["generation"] for body in live} == generations

    async def read_all(self) -> str:
        """Return the version to watch from."""
        listing = await self._cluster.read_now(SETS)
        bodies = {body["metadata"]["name"]: body for body in items_of(listing, SETS)}
        for name in self._essences.keys() - bodies.keys():
            self._hear({"metadata": {"name": name}}, True)
        for body in bodies.values():
            self._hear(body, False)
        return watch.version_of(listing)

    def _hear(self, body: Object, gone: bool) -> None:
        name, before = body["metadata"]["name"], self.claims
        if gone:
            self._essences.pop(name, None)
            self.claims = {other: claim for other, claim in before.items() if other != name}
        elif self._essences.get(name) == (essence := _essence(body)):
            return
        else:
            self._essences[name] = essence
            self.claims = before if before.get(name) == (claim := Claim.of(body)) else {**before, name: claim}
        self.generations = {uid: generation for uid, generation, _ in self._essences.values()}
        self._changed(name, self.claims is not before)


def _essence(body: Object) -> tuple[str, int, object]:
    """What calls for a pass when it changes. Our own writes to the status change little of it."""
    metadata = body["metadata"]
    asked = [kubeyaml.at(metadata, "annotations", key) for key in (*requests.ANNOTATIONS, REFRESH)]
    rest = asked, ORPHAN_FINALIZER in metadata.get("finalizers", ()), bool(body.get("status"))
    return metadata["uid"], metadata["generation"], rest
