"""Tags, manifests and blobs of one repository. Whatever has a digest is checked against it."""

import hashlib
import json
from pathlib import Path

import aiohttp

from provisioner.api.errors import SourceError
from provisioner.sources import download
from provisioner.sources.limits import MIB, Tally
from provisioner.sources.registry import manifest
from provisioner.sources.registry.connection import Access, Connection
from provisioner.sources.registry.manifest import Descriptor
from provisioner.sources.registry.reference import DIGEST, Reference

_MOST_BYTES = 4 * MIB  # The distribution specification's limit for a manifest.
_MOST_TAGS = 100_000
_MOST_NESTED = 4


class NotFound(SourceError):
    """The registry has no such repository, tag or digest."""


class Client:
    def __init__(self, reference: Reference, access: Access, tally: Tally) -> None:
        self.name = reference.name
        self._connection = Connection(reference, access)
        self._tally = tally

    async def resolve(self, tag: str) -> str:
        """The tag's digest. Registries do not count a HEAD as a pull."""
        async with self._connection.request(f"manifests/{tag}", manifest.ACCEPT, "HEAD") as response:
            digest = response.headers.get("Docker-Content-Digest", "")
            if response.status == 200 and DIGEST.fullmatch(digest):
                return digest
        return "sha256:" + hashlib.sha256(await self._manifest(tag)).hexdigest()  # The header is optional.

    async def layers(self, digest: str) -> list[Descriptor]:
        for _ in range(_MOST_NESTED):
            content, algorithm = await self._manifest(digest), digest.partition(":")[0]
            self._verify("manifest", digest, f"{algorithm}:{hashlib.new(algorithm, content).hexdigest()}")
            found = manifest.parse(content, self.name)
            if found.manifests is None:
                return found.layers or []
            digest = manifest.choose(found.manifests, self.name).digest
        raise SourceError(f"the indexes of {self.name} are nested more than {_MOST_NESTED} deep.")

    async def save(self, layer: Descriptor, path: Path) -> None:
        """Always from the registry: the `urls` of a foreign layer are not followed."""
        self._tally.expect(layer.size)
        async with self._connection.request(f"blobs/{layer.digest}") as response:
            self._require(response, f"{self.name} lacks its layer {layer.digest}; push it again.")
            actual = await download.save(response, path, self._tally, layer.digest.partition(":")[0])
        self._verify("layer", layer.digest, actual)

    async def tags(self) -> list[str]:
        tags: list[str] = []
        query = ""
        while True:
            async with self._connection.request(f"tags/list?{query}".rstrip("?"), "application/json") as response:
                self._require(response, f"the repository {self.name} does not exist; check its name.")
                content = await download.read(response, _MOST_BYTES)
                following = response.links.get("next")
            self._tally.add(len(content))
            try:
                tags += map(str, json.loads(content).get("tags") or [])
            except (ValueError, AttributeError, TypeError):
                raise SourceError(f"the answer for {self.name} is not a list of tags; check the address.") from None
            if len(tags) > _MOST_TAGS:
                raise SourceError(f"{self.name} has more tags than the limit of {_MOST_TAGS:,}; name one version.")
            # Only the link's query is used, so that it cannot lead the credentials elsewhere.
            last, query = query, str(following["url"]).partition("?")[2] if following else ""
            if query in ("", last):
                return tags

    async def _manifest(self, which: str) -> bytes:
        async with self._connection.request(f"manifests/{which}", manifest.ACCEPT) as response:
            kind = "digest" if ":" in which else "tag"
            self._require(
                response, f'{self.name} has no {kind} "{which}"; check the repository\'s name and the {kind}.'
            )
            return await download.read(response, _MOST_BYTES)

    def _require(self, response: aiohttp.ClientResponse, if_missing: str) -> None:
        if response.status == 404:
            raise NotFound(if_missing)
        if response.status != 200:
            advice = "; it limits pulls, so log in or raise the interval" if response.status == 429 else ""
            raise SourceError(f"the registry answered {response.status} {response.reason} for {self.name}{advice}.")

    def _verify(self, what: str, expected: str, actual: str) -> None:
        if actual != expected:
            raise SourceError(
                f"digest mismatch: the {what} {expected} of {self.name} arrived as {actual}; "
                "the registry or a proxy holds a damaged copy, so push it again."
            )
