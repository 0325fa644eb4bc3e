"""From a repository, a chart's name and a range to a version, and to its files in the cache."""

import hashlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from provisioner.api.errors import SourceError
from provisioner.api.semver import Range
from provisioner.sources import archive, download
from provisioner.sources.charts import index, oci
from provisioner.sources.charts.repository import Repository
from provisioner.sources.context import Context
from provisioner.sources.registry.client import Client
from provisioner.sources.verify import provenance

_ACCEPT = "application/gzip,application/octet-stream"  # Helm's. GitHub's API sends an asset only when asked so.


@dataclass(frozen=True)
class Found:
    version: str
    marker: str  # Changes when the content may have.
    files: Callable[[], Awaitable[str]]  # Fetches them unless they are cached, and returns their digest.
    save_with_provenance: Callable[[Path], Awaitable[bytes]] | None = None  # Saves the archive, past the cache.
    manifest: tuple[Client, str] | None = None  # In a registry: the way there, and the digest.


async def find(
    repository: Repository, chart: str, wanted: Range, context: Context, *, ignore_digest: bool = False
) -> Found:
    if repository.url.scheme == "oci":
        if set(chart) & set(":@"):
            raise SourceError("a chart's name has no : or @; write the version in its own field.")
        remote = oci.Chart(repository, f"{repository.public}/{chart}", context)
        try:
            version, digest = await remote.find(wanted)
        except SourceError as error:
            if repository.public.endswith(f"/{chart}"):
                raise SourceError(
                    f"{error} The chart's name is added to the repository, so leave it off there."
                ) from error
            raise
        save = partial(remote.save_with_provenance, digest, "")
        return Found(version, f"{version} {digest}", partial(remote.files, digest), save, (remote.client, digest))
    entry = await index.find(repository, chart, wanted, context)
    if ignore_digest and entry.digest:  # It still tells when the index changed, but no checked chart has this marker.
        identity = f"unchecked {entry.digest} {entry.created}"[:1024]
        entry = replace(entry, digest="")
    else:
        # Not the URL or the time beside a digest: a server may sign the one, and `helm repo index` renews the other.
        identity = entry.digest or hashlib.sha256(f"{entry.url} {entry.created}".encode()).hexdigest()
    marker = f"{entry.version} {identity}"
    fetch = partial(_pull, repository, entry, context)
    files = partial(context.files, ("entry files", repository, chart, marker), fetch)
    return Found(entry.version, marker, files, partial(_save_with_provenance, repository, entry, context))


async def _pull(repository: Repository, entry: index.Entry, context: Context) -> str:
    place = _place(repository, entry)
    if place.url.scheme == "oci":
        remote, digest = await _in_registry(place, entry, context)
        return await remote.files(digest, _listed(entry))
    with context.cache.scratch() as scratch:
        await _save(repository, entry, context, scratch / "archive")
        return await archive.store(scratch / "archive", place.public, context.cache)


async def _save_with_provenance(repository: Repository, entry: index.Entry, context: Context, path: Path) -> bytes:
    place = _place(repository, entry)
    if place.url.scheme == "oci":
        remote, digest = await _in_registry(place, entry, context)
        return await remote.save_with_provenance(digest, _listed(entry), path)

    async def read() -> bytes:
        async with place.get(url := provenance.address(str(place.url)), {}) as response:
            return await provenance.read(response, url)

    await _save(repository, entry, context, path)
    return await context.shared.retries.run((repository, place.public), read)


async def _save(repository: Repository, entry: index.Entry, context: Context, path: Path) -> None:
    place, listed = _place(repository, entry), _listed(entry)
    url = str(place.url)

    async def save() -> str:
        async with place.get(url, {"Accept": _ACCEPT}) as response:
            if response.status in (401, 403) and repository.authorization and not place.authorization:
                advice = f"the credentials go only to {repository.url.origin()}, so the index must point there"
                raise download.failure(response, f"GET {place.public}", await download.complaint(response), advice)
            await download.check(response, url)
            return await download.save(response, path, context.tally)

    # Without the query, because the address may be signed anew in each index.
    actual = await context.shared.retries.run((repository, place.public), save)
    if listed not in ("", actual):
        raise index.DigestMismatch(listed, place.public, actual)


def _listed(entry: index.Entry) -> str:
    return "sha256:" + entry.digest.lower().removeprefix("sha256:") if entry.digest else ""


def _place(repository: Repository, entry: index.Entry) -> Repository:
    try:
        return replace(
            repository.toward(repository.below(entry.url) if entry.url else ""), insecure=repository.insecure
        )
    except (SourceError, ValueError):
        raise SourceError(
            f"the index of {repository.public} gives {entry.chart} {entry.version} no http(s) or oci address; "
            "rebuild it with `helm repo index`."
        ) from None


async def _in_registry(place: Repository, entry: index.Entry, context: Context) -> tuple[oci.Chart, str]:
    remote = oci.Chart(place, place.public, context)
    tag = entry.version if remote.reference.tag == "latest" else remote.reference.tag
    return remote, remote.reference.digest or await remote.resolve(tag)
