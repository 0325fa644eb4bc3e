"""Step: from the source to a chart. Sets Unpacked and HasValidBundle."""

import asyncio
from dataclasses import dataclass

from provisioner.api.errors import ContentError, ProvisionerError
from provisioner.api.release import Versions
from provisioner.api.status import HAS_VALID_BUNDLE, INSTALLED, UNPACKED
from provisioner.api.values import Layer
from provisioner.cluster.client import ApiError
from provisioner.controller.action import failure_reason
from provisioner.controller.run import Run
from provisioner.formats import bundle
from provisioner.sources import values


@dataclass(frozen=True)
class Unpacked:
    digest: str
    versions: Versions


async def read_values(run: Run) -> list[Layer] | ProvisionerError:
    """Comes first, so that the redactor knows the secret ones whatever happens next."""
    config, memory = run.spec.config, run.memory
    memory.values_from = {each.reference for each in config.values_from}
    try:
        layers = await values.read(config, run.tools.fetcher.context)
    except ProvisionerError as error:
        if isinstance(error, ApiError) and error.transient:
            raise
        return error
    for layer in layers if config.values_from else []:
        if layer.is_secret:
            memory.redactor.learn(layer.texts())
        else:
            memory.public_values |= layer.texts()
    return layers


async def unpack(run: Run) -> Unpacked | None:
    digest = await _fetch(run)
    if digest is None:
        return None
    try:
        loaded = await _load(run, digest)
    except ContentError as error:
        run.status.set(HAS_VALID_BUNDLE, False, "BundleLoadFailed", str(error))
        run.status.set(INSTALLED, False, failure_reason(await run.release()), str(error))
        return None
    run.status.set(HAS_VALID_BUNDLE, True, "BundleLoaded", public=f"Loaded {loaded}")
    return Unpacked(digest, loaded)


async def _fetch(run: Run) -> str | None:
    follower, source, status = run.memory.follower, run.spec.source, run.status
    run.come_back_in(await follower.poll(source, run.bundle.generation, run.spec.interval))
    if not follower.settled:
        if not status.current(UNPACKED):  # After a restart, the stored verdict stands until there is a new one.
            status.set(UNPACKED, None, "Unpacking", public=f"Fetching source.{source.type}")
        return None
    snapshot = follower.snapshot
    if follower.error:
        status.set(UNPACKED, False, "UnpackFailed", str(follower.error))
        if not snapshot and "release" not in status.fields:
            status.set(INSTALLED, False, "InstallFailed", str(follower.error))
    elif snapshot:
        status.set(UNPACKED, True, "UnpackSuccessful", public=f"Unpacked {snapshot.origin} ({snapshot.digest})")
        status.fields["resolvedSource"] = {
            "type": source.type,
            source.type: snapshot.pinned,
            "digest": snapshot.digest,
        }
    if not snapshot or (follower.error and snapshot.digest not in run.tools.fetcher.context.cache):
        return None
    return snapshot.digest


async def _load(run: Run, digest: str) -> Versions:
    if not run.memory.chart or run.memory.chart[0] != digest:
        with run.tools.fetcher.context.cache.use(digest) as root:
            run.memory.chart = digest, await asyncio.to_thread(bundle.load, root, run.name, run.spec)
    return run.memory.chart[1]
