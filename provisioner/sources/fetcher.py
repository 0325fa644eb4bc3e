"""Looks at sources in the background, and lets bundles with the same source share a look."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace
from weakref import WeakValueDictionary

from provisioner.api.errors import ProvisionerError, SourceError
from provisioner.api.spec import Source, format_duration
from provisioner.cluster.client import ApiError
from provisioner.sources import builtin, config_maps, dependencies, git, helm, http, image, retries
from provisioner.sources.cache import Evicted
from provisioner.sources.context import Context, Snapshot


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
    def __init__(self, context: Context) -> None:
        self.context = context
        self._looks: WeakValueDictionary[Source, Look] = WeakValueDictionary()

    def look(self, source: Source, newer_than: float, previous: Snapshot | None) -> Look:
        look = self._looks.get(source)
        if look and look.started > newer_than and (not look.task.done() or self._cached(look.snapshot)):
            return look
        previous = self._cached(look.snapshot if look else None) or self._cached(previous)
        look = self._looks[source] = Look(asyncio.create_task(_attempt(source, replace(self.context), previous)))
        return look

    def forget(self, reference: tuple[str, str]) -> None:
        """A Secret or ConfigMap changed, so the looks that read it must not be shared further."""
        for source in [each for each in self._looks if reference in each.references]:
            self._looks.pop(source, None)

    def _cached(self, snapshot: Snapshot | None) -> Snapshot | None:
        return snapshot if snapshot and snapshot.digest in self.context.cache else None


async def _attempt(source: Source, context: Context, previous: Snapshot | None) -> Snapshot | ProvisionerError:
    seconds = context.limits.fetch_seconds
    try:
        async with asyncio.timeout(seconds):
            with suppress(Evicted):  # The disk lost files. The cache has dropped them, so they are now fetched again.
                return await _fetch_and_build(source, context, previous)
            return await _fetch_and_build(source, replace(context), previous)
    except Evicted:
        cause = "the fetched files did not stay in the cache; check the temporary folder, and --cache-mib."
    except TimeoutError:
        cause = f"the fetch timed out at the limit of {format_duration(seconds)} (--fetch-timeout)."
    except ApiError as error:
        if error.transient:  # Not the source's fault.
            return error
        cause = str(error)
    except SourceError as error:
        cause = str(error)
        if postponed := retries.postponement(error):
            return retries.Postponed(f"source.{source.type}: {cause}", postponed.until)
    except Exception as error:  # It fails this source and no other.
        cause = f"{type(error).__name__}: {error}"
    failure = SourceError(f"source.{source.type}: {cause}")
    failure.revision = context.tally.revision
    return failure


async def _fetch_and_build(source: Source, context: Context, previous: Snapshot | None) -> Snapshot:
    fetched = await _fetch(source, context, dependencies.before(previous, context))
    return await dependencies.build(source, fetched, context, previous)


async def _fetch(source: Source, context: Context, previous: Snapshot | None) -> Snapshot:
    if source.builtin:
        return await builtin.fetch(source.builtin, context, previous)
    if source.http:
        return await http.fetch(source.http, context, previous)
    if source.config_maps:
        return await config_maps.fetch(source.config_maps, context)
    if source.git:
        return await git.fetch(source.git, context, previous)
    if source.image:
        return await image.fetch(source.image, context, previous)
    if source.helm:
        return await helm.fetch(source.helm, context, previous)
    raise SourceError("this version of the controller does not know that type of source.")
