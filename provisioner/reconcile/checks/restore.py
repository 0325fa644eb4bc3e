"""The requests that find out how to restore an object, and restore it."""

from dataclasses import dataclass

from provisioner.api import managers
from provisioner.api.drift import Change
from provisioner.api.fields import Field
from provisioner.api.names import Object
from provisioner.api.ownership import HELM_MANAGER
from provisioner.api.repair import Comparison
from provisioner.cluster.client import JSON_PATCH, METADATA, ApiError, Cluster

_ATTEMPTS = 5


@dataclass(frozen=True)
class Remedy:
    """A write that has passed a dry run."""

    comparison: Comparison
    body: Object | list[Object]  # For an apply, or a JSON patch.
    changes: list[Change]
    editors: frozenset[str]


class Restorer:
    """Writes one object under Helm's name, and by the method that Helm used for it."""

    def __init__(self, cluster: Cluster, path: str, *, server_side: bool) -> None:
        self._cluster = cluster
        self._path = path
        self._server_side = server_side

    async def create(self, wanted: Object) -> Object:
        """Fails with 409 if someone else has just made an object of that name."""
        if self._server_side:  # An apply checks the version only if the object exists, and none has this one.
            return await self._write({**wanted, "metadata": {**wanted["metadata"], "resourceVersion": "1"}})
        collection = self._path.rpartition("/")[0]
        return await self._cluster.request("POST", collection, wanted, query={"fieldManager": HELM_MANAGER})

    async def remedy(self, comparison: Comparison) -> Remedy:
        """The gentlest write that the server accepts."""
        try:
            return await self._remedy(comparison)
        except ApiError as error:
            if not error.refuses_the_apply or (conceded := comparison.conceding()).edits == comparison.edits:
                raise
        return await self._remedy(conceded)

    async def taken(self, comparison: Comparison) -> list[Field]:
        """The fields that controllers have really changed, and not only spelled in another way."""
        if not comparison.taken:
            return []
        try:
            result = await self._write(comparison.as_patch(comparison.taken), dry_run=True)
        except ApiError as error:
            if error.code in (0, 409, 429):
                raise
            return list(comparison.taken)  # The server would not refuse what it already has.
        return [field for field in comparison.taken if comparison.changes([field], result)]

    async def carry_out(self, remedy: Remedy) -> Object:
        live = await self._write(remedy.body)
        return await self._count_as_applied(live) if self._server_side else live

    async def _remedy(self, comparison: Comparison) -> Remedy:
        if not (edits := list(comparison.edits)):
            return Remedy(comparison, [], [], frozenset())
        # The server drops an empty `value`, and so does not refuse a `valueFrom` beside it.
        if not any(addition.live_path[-1] == "valueFrom" for addition in comparison.clashing()):
            try:
                body = comparison.as_applied() if self._server_side else comparison.as_patch(edits)
                return await self._tried(comparison, edits, body)
            except ApiError as error:
                if not error.refuses_the_apply:
                    raise
        edits += comparison.clashing()  # An apply cannot remove what others own.
        return await self._tried(comparison, edits, comparison.as_patch(edits))

    async def _tried(self, comparison: Comparison, undone: list[Field], body: Object | list[Object]) -> Remedy:
        result = await self._write(body, dry_run=True)
        real = [field for field in undone if comparison.changes([field], result)]
        editors = {manager for field in real for manager in field.managers if not managers.is_controller(manager)}
        return Remedy(comparison, body, comparison.changes(real, result), frozenset(editors - {HELM_MANAGER}))

    async def _write(self, body: Object | list[Object], *, dry_run: bool = False) -> Object:
        if isinstance(body, dict):
            return await self._cluster.apply(self._path, body, dry_run=dry_run)
        query = {"fieldManager": HELM_MANAGER, **({"dryRun": "All"} if dry_run else {})}
        return await self._cluster.request("PATCH", self._path, body, query=query, content_type=JSON_PATCH)

    async def _count_as_applied(self, live: Object) -> Object:
        """Otherwise a field that we restored with a patch would stay when the chart drops it."""
        current: Object | None = live
        for _ in range(_ATTEMPTS):
            if not (current and (entries := managers.as_one_apply(current))):
                break
            metadata = {"resourceVersion": current["metadata"]["resourceVersion"], "managedFields": entries}
            try:
                await self._cluster.patch(self._path, {"metadata": metadata})
                break
            except ApiError as error:
                if error.code != 409:  # Its controller often updates the status at this very moment.
                    raise
                current = await self._cluster.get(self._path, accept=METADATA)
        return live
