"""Tells which of a revision's objects the watches have seen change, with no request and next to no work for the rest.

It compares what the watches know now with what they knew last time. There is no log of events that could be lost,
or could grow.
"""

from collections.abc import Iterable
from functools import partial
from itertools import compress
from operator import is_not

from provisioner.api.manifests import Ref
from provisioner.cluster.discovery import Discovery, Resource
from provisioner.cluster.installed import Installed, Sighting


class Roster:
    """Objects are named as their manifests name them, which is often without a namespace.

    With `any_version`, an object whose version is no longer served is followed in another.
    """

    def __init__(
        self, listed: Iterable[Ref], namespace: str, installed: Installed, *, any_version: bool = False
    ) -> None:
        self.positions = {ref: position for position, ref in enumerate(listed)}  # Of a duplicate, the last.
        self._namespace = namespace
        self._installed = installed
        self._any_version = any_version
        self._resources: dict[tuple[str, str], Resource | None] = {}
        self._kinds = tuple(dict.fromkeys((ref.api_version, ref.kind) for ref in self.positions))
        self._identities: list[tuple[str, ...]] = []
        self._sightings: list[Sighting | None] = []

    async def changed(self, discovery: Discovery) -> list[Ref]:
        """Since the last call. That is all of them at first, and when one of their kinds has come or gone."""
        resources = {kind: await self._find(discovery, *kind) for kind in self._kinds}
        for resource in filter(None, resources.values()):
            self._installed.watch(resource)
        if is_new := resources != self._resources:
            self._resources = resources
            self._identities = [self.locate(ref)[0].identity for ref in self.positions]
        before, self._sightings = self._sightings, self._installed.sightings(self._identities)
        return list(self.positions if is_new else compress(self.positions, map(is_not, before, self._sightings)))

    async def _find(self, discovery: Discovery, api_version: str, kind: str) -> Resource | None:
        if self._any_version:
            find = partial(discovery.in_any_version, Ref(api_version, kind, "", ""))
        else:
            find = partial(discovery.find, api_version, kind)
        resource = await find()
        # Only its watch tells that a version has gone, which discovery still remembers.
        return await find(fresh=True) if resource and self._installed.is_not_served(resource) else resource

    def unwatched(self) -> list[Ref]:
        """Those that may have changed unseen, because the watch of their kind is failing."""
        kinds = {
            kind for kind, resource in self._resources.items() if resource and self._installed.is_failing(resource)
        }
        return [ref for ref in self.positions if (ref.api_version, ref.kind) in kinds] if kinds else []

    def resource(self, listed: Ref) -> Resource | None:
        """None if its kind is not served."""
        return self._resources[listed.api_version, listed.kind]

    def locate(self, listed: Ref) -> tuple[Ref, str | None]:
        """The reference with its real namespace, and its path unless the kind is not served."""
        if not (resource := self.resource(listed)):
            return listed, None
        ref = resource.place(listed, self._namespace)
        return ref, resource.path(ref.namespace, ref.name)
