"""One set's records of its clusters, by the UID of each one's kube-system."""

from collections.abc import Mapping
from dataclasses import fields

from provisioner.api.names import Object
from provisioner.cluster.client import Cluster
from provisioner.fleet.rollout.record import Record
from provisioner.fleet.shelf import Shelf

_FIELDS = tuple(field.name for field in fields(Record))


class Ledger:
    def __init__(self, cluster: Cluster, namespace: str, set_name: str) -> None:
        self.records: dict[str, Record] = {}
        self._shelf = Shelf(cluster, namespace, f"set.{set_name}")
        self._is_known = False

    async def load(self) -> None:
        """Only at first, and after a write whose outcome is in doubt."""
        if not self._is_known:
            entries = await self._shelf.read()
            try:
                self.records = {
                    key: Record(**{name: entry[name] for name in _FIELDS if name in entry})
                    for key, entry in entries.items()
                }
            except TypeError:
                raise self._shelf.damaged() from None
            self._is_known = True

    async def update(self, wanted: Mapping[str, Record | None]) -> None:
        """None removes a record."""
        old = self.records
        changes = {
            key: record for key, record in wanted.items() if record is not old.get(key) and record != old.get(key)
        }
        if changes:
            self._is_known = False
            records = {key: record for key, record in (old | changes).items() if record}
            if not await self._shelf.change({key: record and _entry(record) for key, record in changes.items()}):
                await self._shelf.create({key: _entry(record) for key, record in records.items()})
            self.records, self._is_known = records, True

    async def delete(self) -> None:
        await self._shelf.delete()


def _entry(record: Record) -> Object:
    return {name: value for name in _FIELDS if (value := getattr(record, name)) or name == "name"}
