"""Before an install, Helm asks for each object in turn, only to hear that it is not there. One list can say that."""

import json
from collections import Counter

from provisioner.cluster.client import METADATA_LIST
from provisioner.helm.gateway.messages import Answer, Forward, Request

_MISSES_BEFORE_A_LIST = 8
_LONGEST_LIST = 500


class Absences:
    """Use it only until Helm's first write, since its lists are never read again."""

    def __init__(self) -> None:
        self._misses: Counter[str] = Counter()
        self._listed: dict[str, tuple[set[str], Answer]] = {}  # By collection: its names, and the server's own 404.

    async def read(self, request: Request, forward: Forward) -> Answer:
        collection, name = request.target.partition("?")[0].rpartition("/")[0], request.path.rpartition("/")[2]
        if collection in self._listed and name not in self._listed[collection][0]:
            return self._listed[collection][1]
        answer = await forward(request)
        if answer.status == 404:
            self._misses[collection] += 1
            if self._misses[collection] == _MISSES_BEFORE_A_LIST:
                await self._list(collection, answer, forward)
        return answer

    async def _list(self, collection: str, not_found: Answer, forward: Forward) -> None:
        """A list that is refused or incomplete tells us nothing, and Helm's requests then go on as they are."""
        answer = await forward(Request("GET", f"{collection}?limit={_LONGEST_LIST}", {"Accept": METADATA_LIST}))
        listing = json.loads(answer.body) if answer.status == 200 and answer.is_json else {}
        if listing.get("kind") == "PartialObjectMetadataList" and not listing["metadata"].get("continue"):
            self._listed[collection] = {item["metadata"]["name"] for item in listing.get("items") or []}, not_found
