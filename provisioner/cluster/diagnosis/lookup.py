"""Picks a few objects out of a collection that may be far larger, such as one pod's Events out of a namespace's."""

from collections import defaultdict

from provisioner.api.names import Object
from provisioner.api.selector import field_query
from provisioner.cluster.client import Cluster

PAGE = 500
QUESTIONS_PER_PAGE = 5  # A Deployment, its ReplicaSet and a few pods need no page at all.


class Lookup:
    """For one look at the cluster.

    It asks the server for each value, which suits a few values among many objects. After every few it also reads a
    page of the whole collection, and once it has them all it asks no more, which suits many values among few.
    """

    def __init__(self, cluster: Cluster, path: str, field: str) -> None:
        self._cluster = cluster
        self._path = path
        self._field = field
        self._answers: dict[str, list[Object]] = {}
        self._paged: defaultdict[str, list[Object]] = defaultdict(list)
        self._pages = 0
        self._next_page: str | None = ""  # None after the last.

    async def find(self, value: str) -> list[Object]:
        """The objects whose field has this value."""
        if value in self._answers:
            return self._answers[value]
        if self._next_page is not None and len(self._answers) >= (self._pages + 1) * QUESTIONS_PER_PAGE:
            await self._read_page(self._next_page)
        if self._next_page is None:
            return self._paged[value]
        self._answers[value] = await self._cluster.items(self._path, fieldSelector=field_query(self._field, value))
        return self._answers[value]

    async def _read_page(self, token: str) -> None:
        page = await self._cluster.request("GET", self._path, query={"limit": str(PAGE), "continue": token})
        section, key = self._field.split(".")
        for item in page.get("items") or []:
            self._paged[item[section].get(key, "")].append(item)
        self._pages, self._next_page = self._pages + 1, page["metadata"].get("continue") or None
