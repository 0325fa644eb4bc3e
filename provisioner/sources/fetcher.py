"""Looks at sources in the background, and lets bundles with the same source share a look."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from provisioner.api.errors import ProvisionerError, SourceError
from provisioner.api.spec import Source, format_duration
from provisioner.cluster.client import ApiError
from provisioner.formats import packing
from provisioner.sources import builtin, checkout, config_maps, dependencies, git, helm, http, image, retries
from provisioner.sources.cache import Evicted
from provisioner.sources.context import Context, Snapshot
from provisioner.sources.layout import ONE_FOLDER, Layout, select, with_content_digest
from provisioner.sources.verify.failure import Unverified
from provisioner.sources.verify.trust import ANYONE, Trust
from provisioner.sources.verify.trust import read as read_trust


class Look:
    """One attempt to fetch a source. It is cancelled when no bundle holds it any more."""

    def __init__(self, task: asyncio.Task[Snapshot | ProvisionerError]) -> None:
        self.task = task
        self.started = time.monotonic()

    @property
    def snapshot(self) -> Snapshot | None:
        result = self.task.result() if self.task.done() else None
        return result if isinstance(result, Snapshot) else None

    def __del__(self) -> None:
        if not self.task.get_loop().is_closed():
            self.task.cancel()


class Fetcher:
    def __init__(self, context: Context, checkout: Path | None = None) -> None:
        """`checkout` is a local folder that stands in for every source. For git it is the repository's root."""
        self.context = context
        self._checkout = checkout
        self._looks: WeakValueDictionary[tuple[Source, Layout], Look] = WeakValueDictionary()

    def look(self, source: Source, newer_than: float, previous: Snapshot | None, layout: Layout = ONE_FOLDER) -> Look:
        look = self._looks.get((source, layout))
        if look and look.started > newer_than and (not look.task.done() or self._cached(look.snapshot)):
            return look
        previous = self._cached(look.snapshot if look else None) or self._cached(previous)
        fetch = partial(_fetch_and_build, source, layout, self._checkout, previous)
        look = self._looks[source, layout] = Look(asyncio.create_task(_attempt(source, replace(self.context), fetch)))
        return look

    def forget(self, reference: tuple[str, str]) -> None:
        """A Secret or ConfigMap changed, so the looks that read it must not be shared further."""
        for key in [key for key in self._looks if reference in key[0].references]:
            self._looks.pop(key, None)

    def _cached(self, snapshot: Snapshot | None) -> Snapshot | None:
        return snapshot if snapshot and snapshot.digest in self.context.cache else None


async def _attempt(
    source: Source, context: Context, fetch: Callable[[Context], Awaitable[Snapshot]]
) -> Snapshot | ProvisionerError:
    seconds = context.limits.fetch_seconds
    try:
        async with asyncio.timeout(seconds):
            with suppress(Evicted):  # The disk lost files. The cache has dropped them, so they are now fetched again.
                return await fetch(context)
            return await fetch(context := replace(context))
    except Evicted:
        cause = "the fetched files did not stay in the cache; check the temporary folder, and --cache-mib."
    except TimeoutError:
        cause = f"the fetch timed out at the limit of {format_duration(seconds)} (--fetch-timeout)."
    except ApiError as error:
        if error.transient:  # Not the source's fault.
            return error
        cause = str(error)
    except Unverified as error:
        return _noted(SourceError(str(error)), context)
    except SourceError as error:
        cause = str(error)
        if postponed := retries.postponement(error):
            later = retries.Postponed(f"source.{source.type}: {cause}", postponed.until)
            later.keys = context.tally.keys
            return later
    except Exception as error:  # It fails this source and no other.
        cause = f"{type(error).__name__}: {error}"
    return _noted(SourceError(f"source.{source.type}: {cause}"), context)


def _noted(failure: SourceError, context: Context) -> SourceError:
    failure.revision, failure.keys = context.tally.revision, context.tally.keys
    return failure


async def _fetch_and_build(
    source: Source, layout: Layout, local: Path | None, previous: Snapshot | None, context: Context
) -> Snapshot:
    trust = ANYONE if local else await read_trust(source, context)
    context.tally.keys = trust.digest
    if previous and previous.keys != trust.digest:  # Sources check all content but that of `previous`.
        previous = None
    snapshot = await _build(source, layout, local, previous, trust, context)
    if not local and source.digest not in ("", snapshot.content_digest):
        raise SourceError(
            f"the files of {snapshot.origin} have the digest {snapshot.content_digest}, and source.digest asks for "
            f"{source.digest}; restore them, or change that field."
        )
    return replace(snapshot, keys=trust.digest)


async def _build(
    source: Source, layout: Layout, local: Path | None, previous: Snapshot | None, trust: Trust, context: Context
) -> Snapshot:
    before = dependencies.before(previous, context)
    if local:
        fetched = await checkout.fetch(local, source, layout, context)
    elif source.git:
        fetched = await git.fetch(source.git, context, before, layout, trust)
    else:
        whole = await _fetch_whole(source, context, before, trust)
        if whole is before and layout.is_overlay and previous and previous.digest in context.cache:
            return previous
        fetched = await select(whole, layout, context)
    if layout.is_overlay:
        return fetched
    built = await dependencies.build(source, fetched, context, previous)
    return await with_content_digest(built, packing.is_packaged(source), context)


async def _fetch_whole(source: Source, context: Context, previous: Snapshot | None, trust: Trust) -> Snapshot:
    if source.builtin:
        return await builtin.fetch(source.builtin, context, previous)
    if source.http:
        return await http.fetch(source.http, context, previous, trust)
    if source.config_maps:
        return await config_maps.fetch(source.config_maps, context)
    if source.image:
        return await image.fetch(source.image, context, previous, trust)
    if source.helm:
        return await helm.fetch(source.helm, context, previous, trust)
    raise SourceError("this version of the controller does not know that type of source.")
