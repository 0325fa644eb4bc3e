"""A repository's index.yaml: downloaded and scanned once for all bundles, and kept in the cache as a listing."""

import asyncio
import difflib
import gzip
import json
import os
import sys
import time
import zlib
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import astuple, dataclass
from email.utils import parsedate_to_datetime
from functools import partial
from itertools import islice
from pathlib import Path

import aiohttp

from provisioner.api.errors import SourceError
from provisioner.api.semver import Range
from provisioner.processes import Guard
from provisioner.sources import download, workers
from provisioner.sources.charts import scan
from provisioner.sources.charts.repository import Repository
from provisioner.sources.context import Context
from provisioner.sources.limits import MIB, Tally
from provisioner.sources.tree import Tree

_LISTING = "listing"
_MOST_VERSIONS = 250_000
_LONGEST_REMEMBERED = 8192  # The characters of one entry.


class DigestMismatch(SourceError):
    def __init__(self, listed: str, origin: str, actual: str) -> None:
        super().__init__(
            f"digest mismatch: index.yaml lists {listed}, but {origin} is {actual}; publish the chart again, or "
            "rebuild the index. To take it unchecked, as Helm does, set source.helm.ignoreIndexDigest."
        )


@dataclass(frozen=True, repr=False)
class Entry:
    chart: str
    version: str
    url: str
    digest: str
    created: str  # Tells a chart that was published again, where the index has no digests.


@dataclass(frozen=True)
class _Index:
    listing: str  # Its digest in the cache.
    conditions: dict[str, str]  # The headers that ask whether it has changed.
    fresh_until: float


async def find(repository: Repository, chart: str, wanted: Range, context: Context) -> Entry:
    listing = await context.once(("index", repository), partial(_refresh, repository, context))

    async def search() -> Entry:
        with context.cache.use(listing) as folder:
            return await workers.run(partial(_search, folder / _LISTING, chart, wanted, repository.public))

    key = ("entry", repository, listing, chart, wanted.text)
    entry: Entry = context.shared.recall(key) or await context.once(key, search)
    if sum(map(len, astuple(entry))) <= _LONGEST_REMEMBERED:
        context.shared.remember(key, entry)
    return entry


async def _refresh(repository: Repository, context: Context) -> str:
    key, url = ("index", repository), repository.below("index.yaml")
    known: _Index | None = context.shared.recall(key)
    if known and known.listing not in context.cache:
        known = None
    if known and time.monotonic() < known.fresh_until:
        return known.listing
    headers = {"Accept-Encoding": "gzip", **(known.conditions if known else {})}

    async def save(path: Path) -> tuple[aiohttp.ClientResponse, str]:
        async with repository.get(url, headers) as response:
            if known and response.status == 304:
                return response, ""
            if response.status == 404:
                raise download.error_for(
                    response,
                    f"{repository.public} is not a Helm repository: index.yaml answered 404"
                    f"{await download.complaint(response)}; "
                    "name the folder that holds index.yaml, or write oci:// for a registry.",
                )
            await download.check(response, url)
            # A tally of its own, because the download serves other bundles too.
            return response, await download.save(response, path, Tally(context.limits))

    with context.cache.scratch() as scratch:
        response, content = await context.shared.retries.run(repository, partial(save, scratch / "index"))
        if known and not content:  # It may have been evicted meanwhile.
            return known.listing if known.listing in context.cache else await _refresh(repository, context)
        size, is_whole = (scratch / "index").stat().st_size, download.shows_its_end(response)

        async def summarise() -> str:
            # Not in `scratch`, which ends with this call, while another address of the same index may still wait.
            with context.cache.scratch() as own:
                (scratch / "index").rename(own / "index")
                async with context.shared.large_jobs if _is_large(own / "index") else context.shared.small_jobs:
                    await _scan(own, download.public(url), is_whole, context)
                return await context.cache.store(partial(_keep, own / _LISTING))

        listing = await context.files(("listing", content, is_whole), summarise)
    conditions = _conditions(response.headers)
    # Where the server cannot say that nothing changed, a download is reused for a second per MiB.
    rest = 0 if conditions else min(30, size // MIB)
    context.shared.remember(key, _Index(listing, conditions, time.monotonic() + rest))
    return listing


def _is_large(index: Path) -> bool:
    """A small download may inflate to a large index."""
    if index.stat().st_size > MIB:
        return True
    with suppress(OSError, EOFError, zlib.error), gzip.open(index) as inflated:
        return len(inflated.read(MIB + 1)) > MIB
    return False


def _conditions(headers: Mapping[str, str]) -> dict[str, str]:
    if "ETag" in headers:
        return {"If-None-Match": headers["ETag"]}
    with suppress(KeyError, ValueError, TypeError):
        # A time has whole seconds, so a recent one would hide another change in the same second.
        age = parsedate_to_datetime(headers["Date"]) - parsedate_to_datetime(headers["Last-Modified"])
        if age.total_seconds() > 1:
            return {"If-Modified-Since": headers["Last-Modified"]}
    return {}


async def _scan(folder: Path, origin: str, is_whole: bool, context: Context) -> None:
    most, arrived = context.limits.unpacked_bytes, "whole" if is_whole else "perhaps cut"
    with closing(Guard()) as guard:
        child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", scan.__file__, folder / "index", folder / _LISTING, str(most), arrived),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            process_group=guard.group,
        )
        said, _ = await child.communicate()
    if child.returncode == scan.TOO_LARGE:
        context.limits.check_unpacked(most + 1)
    if child.returncode == scan.CUT:
        raise SourceError(f"{origin} {said.decode().strip()}.")
    if child.returncode == scan.DISK_FAILED:
        raise OSError(int(said), os.strerror(int(said)))
    if child.returncode == scan.REFUSED:
        raise SourceError(f"{origin} is not a Helm index: {said.decode().strip()}; check the repository's address.")
    if child.returncode:
        raise SourceError(
            f"the reader of {origin} ended with status {child.returncode}; it may have run out of memory."
        )


def _keep(listing: Path, tree: Tree) -> None:
    with listing.open("rb") as content:
        tree.add(_LISTING, content)


def _search(listing: Path, chart: str, wanted: Range, origin: str) -> Entry:
    start = f"[{json.dumps(chart)}, "
    with listing.open() as lines:
        own = (line for line in workers.paced(lines) if line.startswith(start))
        versions = [json.loads(line)[1] for line in islice(own, _MOST_VERSIONS + 1)]
        lines.seek(0)
        if len(versions) > _MOST_VERSIONS:
            raise SourceError(f"{chart} in {origin} has more versions than the limit of {_MOST_VERSIONS:,}.")
        if versions:
            start += json.dumps(wanted.choose(versions, f"{chart} in {origin}"))
            return Entry(*json.loads(next(line for line in lines if line.startswith(start))))
        names = sorted({json.loads(line)[0][:253] for line in islice(lines, _MOST_VERSIONS)})
    near = difflib.get_close_matches(chart, names, 5) or [name for name in names if chart.lower() in name.lower()][:5]
    if near:
        raise SourceError(f'{origin} has no chart "{chart}"; the nearest names are {", ".join(near)}.')
    held = ", ".join(names[:8]) + (", ..." if names[8:] else "")
    raise SourceError(f'{origin} has no chart "{chart}"; it holds {held or "no charts"}.')
