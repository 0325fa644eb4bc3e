"""The inventory as a command reads it: every entry, with what the hub has stored about it. No Secret's content."""

from dataclasses import dataclass

from provisioner.api.set_names import CLUSTER, IDENTITY
from provisioner.cluster.client import METADATA, METADATA_LIST, Cluster, garbled_answer
from provisioner.fleet.inventory import profiles
from provisioner.fleet.inventory.entry import CLUSTER_ID, Entry
from provisioner.fleet.inventory.roster import Line, Roster


@dataclass(frozen=True)
class Catalogue:
    hub: Cluster
    namespace: str
    entries: list[Entry]
    roster: Roster

    @classmethod
    async def read(cls, hub: Cluster, namespace: str) -> "Catalogue":
        secrets = await hub.items(secrets_path(namespace), accept=METADATA_LIST, labelSelector=CLUSTER)
        _, _, entries = await profiles.find(hub, namespace)
        entries += [Entry.of_secret(secret["metadata"]) for secret in secrets]
        await (roster := Roster(hub, namespace)).load()
        return cls(hub, namespace, sorted(entries, key=lambda entry: (entry.name, str(entry))), roster)

    def named(self, name: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.name == name]

    def line_of(self, entry: Entry) -> Line:
        return self.roster.lines.get(entry.uid, Line())

    def id_of(self, entry: Entry) -> str:
        """Empty if neither the hub nor `cluster add` has seen the cluster."""
        return self.line_of(entry).id or entry.annotations.get(CLUSTER_ID, "")

    async def hub_id(self) -> str:
        """Before a hub has run, the one that it will take."""
        return self.roster.hub or await identify(self.hub)


def secrets_path(namespace: str) -> str:
    return f"/api/v1/namespaces/{namespace}/secrets"


async def identify(cluster: Cluster) -> str:
    body = await cluster.read_now(IDENTITY, accept=METADATA, timeout=10)
    if not (found := body.get("metadata", {}).get("uid")):
        raise garbled_answer(IDENTITY)
    return str(found)
