"""What the hub has stored about the inventory: its own id, and each entry's cluster and state."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from provisioner.cluster.client import Cluster
from provisioner.fleet.shelf import Shelf

REACHABLE = "Reachable"
_HUB_KEY = "hub"


@dataclass(frozen=True, slots=True)
class Line:
    """The names of its fields are a stored format."""

    id: str = ""  # The UID of the kube-system that the entry has led to.
    state: str = ""  # REACHABLE, or the reason of its problem.
    message: str = ""


class Roster:
    def __init__(self, cluster: Cluster, namespace: str) -> None:
        self.hub = ""  # Empty if no hub has run yet. It is kept here so that it moves with a backup.
        self.lines: dict[str, Line] = {}  # By the UID of the entry.
        self._shelf = Shelf(cluster, namespace, "clusters")

    async def load(self) -> None:
        entries = await self._shelf.read()
        self.hub = str(entries.pop(_HUB_KEY, ""))
        try:
            self.lines = {uid: Line(entry["id"], entry["state"], entry["message"]) for uid, entry in entries.items()}
        except (KeyError, TypeError):
            raise self._shelf.damaged() from None

    async def name_hub(self, hub: str) -> None:
        await self._write({_HUB_KEY: hub}, hub, self.lines)

    async def update(self, lines: Mapping[str, Line]) -> None:
        changes: dict[str, object] = dict.fromkeys(self.lines.keys() - lines.keys())
        changes |= {uid: asdict(line) for uid, line in lines.items() if line != self.lines.get(uid)}
        if changes:
            await self._write(changes, self.hub, lines)

    async def _write(self, changes: Mapping[str, object], hub: str, lines: Mapping[str, Line]) -> None:
        if not await self._shelf.change(changes):
            await self._shelf.create({_HUB_KEY: hub} | {uid: asdict(line) for uid, line in lines.items()})
        self.hub, self.lines = hub, dict(lines)
