"""Tags, manifests and blobs of one repository. Whatever has a digest is checked against it."""

import hashlib
import json
import re
from contextlib import suppress
from functools import partial
from pathlib import Path

import aiohttp

from provisioner.api.errors import SourceError
from provisioner.sources import download, urls
from provisioner.sources.limits import MIB, Tally
from provisioner.sources.registry import manifest
from provisioner.sources.registry.connection import Access, Connection
from provisioner.sources.registry.manifest import Descriptor, Manifest
from provisioner.sources.registry.reference import DIGEST, Reference
from provisioner.sources.retries import Retries

_MOST_BYTES = 4 * MIB  # The distribution specification's limit for a manifest.
_MOST_TAGS = 100_000
_MOST_NESTED = 4
_MOST_PAGES = 10  # Of referrers.
_NO_SUCH_API = (400, 404, 405, 406, 501)
_NEXT_LINK = re.compile(r'<([^<>]*+)>[^<]*?\brel\s*+=\s*+"?next\b', re.IGNORECASE)


class NotFound(SourceError):
    """The registry has no such repository, tag or digest."""


class Client:
    def __init__(self, reference: Reference, access: Access, tally: Tally, retries: Retries | None = None) -> None:
        self.name = reference.name
        self._connection = Connection(reference, access)
        self._tally = tally
        self._retries = retries or Retries()
        self._key = self.name, access  # Registries limit an account's pulls, whatever the tag.

    async def resolve(self, tag: str) -> str:
        """The tag's digest. Registries do not count a HEAD as a pull."""

        async def ask() -> str:
            async with self._connection.request(f"manifests/{tag}", manifest.ACCEPT, "HEAD") as response:
                if response.status != 200 and download.asked_pause(response):
                    await self._require(response)
                return response.headers.get("Docker-Content-Digest", "") if response.status == 200 else ""

        if DIGEST.fullmatch(digest := await self._retries.run(self._key, ask)):
            return digest
        # The header is optional, and only the answer to a GET has the registry's words for a failure.
        return "sha256:" + hashlib.sha256(await self._manifest(tag)).hexdigest()

    async def manifest(self, which: str) -> Manifest:
        """By a tag or a digest."""
        content = await self._manifest(which)
        if ":" in which:
            self._verify("manifest", which, _digest_like(which, content))
        return manifest.parse(content, self.name)

    async def referrers(self, digest: str) -> list[Descriptor]:
        """The manifests that name this one as their subject. A registry without that API has the list in a tag."""

        async def ask(page: str) -> tuple[bytes, str]:
            async with self._connection.request(page, manifest.ACCEPT) as response:
                if response.status in _NO_SUCH_API and not download.asked_pause(response):
                    return b"", ""
                await self._require(response)
                return await download.read(response, _MOST_BYTES), self._next_page(response, f"referrers/{digest}")

        found: list[Descriptor] = []
        page = f"referrers/{digest}"
        for _ in range(_MOST_PAGES):
            content, page = await self._retries.run(self._key, partial(ask, page))
            with suppress(SourceError):  # Some answer any unknown path with a web page.
                found += manifest.parse(content, self.name).manifests or []
            if not page:
                break
        with suppress(NotFound):  # Also what was signed before the registry had the API.
            found[:0] = (await self.manifest(digest.replace(":", "-"))).manifests or []
        return found

    async def read(self, blob: Descriptor) -> bytes:
        """A small one, in memory."""

        async def ask() -> bytes:
            async with self._connection.request(f"blobs/{blob.digest}") as response:
                await self._require(response, f"{self.name} lacks its layer {blob.digest}", "push it again")
                return await download.read(response, _MOST_BYTES)

        content = await self._retries.run(self._key, ask)
        self._tally.add(len(content))
        self._verify("layer", blob.digest, _digest_like(blob.digest, content))
        return content

    async def layers(self, digest: str) -> list[Descriptor]:
        for _ in range(_MOST_NESTED):
            found = await self.manifest(digest)
            if found.manifests is None:
                return found.layers or []
            digest = manifest.choose(found.manifests, self.name).digest
        raise SourceError(f"the indexes of {self.name} are nested more than {_MOST_NESTED} deep.")

    async def save(self, layer: Descriptor, path: Path) -> None:
        """Always from the registry: the `urls` of a foreign layer are not followed."""

        async def ask() -> str:
            async with self._connection.request(f"blobs/{layer.digest}") as response:
                await self._require(response, f"{self.name} lacks its layer {layer.digest}", "push it again")
                return await download.save(response, path, self._tally, layer.digest.partition(":")[0])

        self._tally.expect(layer.size)
        self._verify("layer", layer.digest, await self._retries.run(self._key, ask))

    async def tags(self) -> list[str]:
        async def ask(page: str) -> tuple[bytes, str]:
            async with self._connection.request(page, "application/json") as response:
                await self._require(response, f"the repository {self.name} does not exist", "check its name")
                return await download.read(response, _MOST_BYTES), self._next_page(response, "tags/list")

        tags: list[str] = []
        page, seen = "tags/list", set[str]()
        while page and page not in seen:
            seen.add(page)
            self._tally.add(len(page))
            content, page = await self._retries.run(self._key, partial(ask, page))
            self._tally.add(len(content))
            try:
                tags += map(str, json.loads(content).get("tags") or [])
            except (ValueError, AttributeError, TypeError, RecursionError):
                raise SourceError(f"the answer for {self.name} is not a list of tags; check the address.") from None
            if len(tags) > _MOST_TAGS:
                raise SourceError(f"{self.name} has more tags than the limit of {_MOST_TAGS:,}; name one version.")
        return tags

    def _next_page(self, response: aiohttp.ClientResponse, path: str) -> str:
        """Not from `response.links`, which would decode the cursor."""
        link = _NEXT_LINK.search(", ".join(response.headers.getall("Link", [])))
        if not link:
            return ""
        url = urls.join(response.url, link[1])
        if self._connection.is_own(response) and urls.origin(url) == urls.origin(response.url):
            return url.raw_path_qs
        # A registry behind a proxy may name itself wrongly. The credentials must not follow, so only the query counts.
        return url.raw_query_string and f"{path}?{url.raw_query_string}"

    async def _manifest(self, which: str) -> bytes:
        async def ask() -> bytes:
            async with self._connection.request(f"manifests/{which}", manifest.ACCEPT) as response:
                kind = "digest" if ":" in which else "tag"
                advice = f"check the repository's name and the {kind}"
                await self._require(response, f'{self.name} has no {kind} "{which}"', advice)
                return await download.read(response, _MOST_BYTES)

        return await self._retries.run(self._key, ask)

    async def _require(self, response: aiohttp.ClientResponse, if_missing: str = "", advice: str = "") -> None:
        if response.status == 200:
            return
        said = await self._connection.complaint(response)
        if response.status == 404 and if_missing and not download.asked_pause(response):
            raise NotFound(f"{if_missing}{said and f' (404{said})'}; {advice}.")
        advice = "it limits pulls, so log in or raise the interval" if response.status == 429 else ""
        raise download.failure(response, f"the registry of {self.name}", said, advice)

    def _verify(self, what: str, expected: str, actual: str) -> None:
        if actual != expected:
            raise SourceError(
                f"digest mismatch: the {what} {expected} of {self.name} arrived as {actual}; "
                "the registry or a proxy holds a damaged copy, so push it again."
            )


def _digest_like(digest: str, content: bytes) -> str:
    algorithm = digest.partition(":")[0]
    return f"{algorithm}:{hashlib.new(algorithm, content).hexdigest()}"
