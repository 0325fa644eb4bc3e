"""What every type of source is given, and what it returns."""

import base64
from dataclasses import dataclass

from provisioner.api.errors import SourceError
from provisioner.api.names import Object
from provisioner.api.spec import Auth
from provisioner.cluster import objects
from provisioner.cluster.client import Cluster
from provisioner.sources.cache import Cache
from provisioner.sources.limits import Limits


@dataclass(frozen=True)
class Snapshot:
    digest: str  # Of the files, and their key in the cache.
    origin: str  # For people, so without credentials.
    pinned: Object | list[Object]  # The source's member in status.resolvedSource.
    marker: str = ""  # Lets the next look see cheaply that nothing changed: an ETag, for example.


@dataclass(frozen=True)
class Context:
    cluster: Cluster
    system_namespace: str
    limits: Limits
    cache: Cache

    async def read(self, kind: str, name: str) -> dict[str, bytes]:
        """The keys of a Secret or ConfigMap in the system namespace."""
        found = await objects.read_data(self.cluster, kind, self.system_namespace, name)
        if found is None:
            raise SourceError(
                f'the {kind} "{name}" does not exist in the namespace {self.system_namespace}; create it there.'
            )
        return found

    async def authorization(self, auth: Auth) -> str | None:
        """The value of an Authorization header, if the source names a Secret."""
        if not auth.secret.name:
            return None
        data = await self.read("Secret", auth.secret.name)
        if "password" not in data and "username" not in data:
            keys = ", ".join(sorted(data)) or "none"
            raise SourceError(f'the Secret "{auth.secret.name}" needs the keys username and password; it has {keys}.')
        # `echo` and editors leave a newline at the end of a file, which is never part of a password.
        pair = b":".join(data.get(key, b"").rstrip(b"\r\n") for key in ("username", "password"))
        return "Basic " + base64.b64encode(pair).decode()
