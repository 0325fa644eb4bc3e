"""What every type of source is given, and what it returns."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from provisioner.api.errors import SourceError
from provisioner.api.names import Object
from provisioner.api.spec import Auth
from provisioner.api.values import Layer
from provisioner.cluster import objects
from provisioner.cluster.client import Cluster
from provisioner.sources import auth as auth_secret
from provisioner.sources.cache import Cache
from provisioner.sources.limits import Limits, Tally
from provisioner.sources.shared import Shared

Result = TypeVar("Result")


@dataclass(frozen=True)
class Snapshot:
    digest: str  # Of the files, and their key in the cache.
    origin: str  # For people, so without credentials.
    pinned: Object | list[Object]  # The source's member in status.resolvedSource.
    marker: str = ""  # Lets the next look see cheaply that nothing changed: an ETag, for example.
    fetched: "Snapshot | None" = None  # What the source itself held, if these files were made from it.
    floating: bool = False  # Whether its dependencies follow a range, and so can move while the source does not.
    directory: str = ""  # The bundle's folder among the files, while they also hold libraries from outside it.
    values: tuple[Layer, ...] = ()  # From config.valuesFiles.
    content: str = ""  # With values files, the digest of them and of the chart's files that count.
    fault: str = ""  # Why the bundle's files could not be chosen, although the source was fetched.
    signer: str = ""  # For people.
    keys: str = ""  # The digest of the keys under which it was verified.

    @property
    def content_digest(self) -> str:
        """What the status shows, and what decides on an upgrade."""
        return self.content or self.digest


@dataclass(frozen=True)
class Context:
    cluster: Cluster
    system_namespace: str
    limits: Limits
    cache: Cache
    shared: Shared = field(default_factory=Shared)
    image: str = ""  # The controller's, for built-in charts. Outside a cluster it has none.
    helm: Path | None = None  # The program that checks provenance files, if it is not the usual one.

    @cached_property
    def tally(self) -> Tally:
        """Each fetch has its own copy of the context, and so its own tally."""
        return Tally(self.limits)

    async def once(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, Result]]) -> Result:
        """Work that bundles share. It has its own time limit, or bundles that join in turns would keep it for ever."""

        async def in_time() -> Result:
            async with asyncio.timeout(self.limits.fetch_seconds):
                return await work()

        return await self.shared.once(key, in_time)

    async def files(self, key: Hashable, fetch: Callable[[], Coroutine[Any, Any, str]]) -> str:
        """The digest of files that never change under `key`. They are fetched once for all bundles.

        A key includes the credentials, so that the cache gives no bundle what its own would not.
        """
        digest: str | None = self.shared.recall(key)
        if digest is None or digest not in self.cache:
            digest = await self.once(key, fetch)
            self.shared.remember(key, digest)
        return digest

    async def read(self, kind: str, name: str) -> dict[str, bytes]:
        """The keys of a Secret or ConfigMap in the system namespace."""
        found = await objects.read_data(self.cluster, kind, self.system_namespace, name)
        if found is None:
            raise SourceError(
                f'the {kind} "{name}" does not exist in the namespace {self.system_namespace}; create it there.'
            )
        return found

    async def identity(self, auth: Auth) -> auth_secret.Identity:
        name = auth.secret.name
        return await auth_secret.read(name, await self.read("Secret", name)) if name else auth_secret.Identity()

    async def authorization(self, auth: Auth) -> str | None:
        """The Authorization header of `identity`, if there is one. Only here because release 0.1.0 offered it."""
        return (await self.identity(auth)).authorization or None
