"""From a spec to what should be installed. The controller and `kubectl bundle diff` both come this way."""

import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from provisioner import threads
from provisioner.api.backoff import Backoff
from provisioner.api.errors import ContentError, ProvisionerError
from provisioner.api.plan import wanted_digest
from provisioner.api.release import Versions
from provisioner.api.spec import Spec
from provisioner.api.values import Layer, check_limits, weight
from provisioner.cluster.client import Cluster, refusal_of
from provisioner.formats import bundle, values_files
from provisioner.reconcile.known_secrets import KnownSecrets
from provisioner.reconcile.results import (
    Fetched,
    FetchFailed,
    Fetching,
    Loaded,
    LoadFailed,
    Result,
    ValuesSkipped,
    Warned,
)
from provisioner.sources import values
from provisioner.sources.context import Snapshot
from provisioner.sources.fetcher import Fetcher
from provisioner.sources.follower import PATIENCE, Follower
from provisioner.sources.layout import Layout


@dataclass(frozen=True)
class Desired:
    name: str
    spec: Spec
    versions: Versions
    values: list[Layer]
    digest: str  # Of the files and the values. Helm runs only if the release has another.
    files: Callable[[], AbstractAsyncContextManager[Path]]  # Their folder, which stays in the cache during the block.
    image: str = ""  # The controller's. It is no part of the digest.

    @property
    def release_name(self) -> str:
        return self.spec.release_name or self.name

    async def lists_its_namespace(self) -> bool:
        async with self.files() as root:
            return await threads.run(partial(bundle.lists_its_namespace, root, self.spec))

    async def chart(self, scratch: Path) -> bundle.Prepared:
        """Call it while the files are held. The chart may be written into `scratch`."""
        async with self.files() as root:
            prepare = partial(bundle.prepare, root, self.name, self.spec, self.values, scratch, self.image)
            return await threads.run(prepare)


@dataclass(frozen=True)
class Resolution:
    """With neither `desired` nor `problem`, there are no files yet, and `results` says why."""

    results: tuple[Result, ...]
    desired: Desired | None = None
    problem: ProvisionerError | None = None  # The files or the values cannot be installed.
    versions: Versions | None = None

    @property
    def skipped(self) -> tuple[str, ...]:
        return next((result.lines for result in self.results if isinstance(result, ValuesSkipped)), ())


class Resolver:
    """Follows one bundle's source and values over time."""

    def __init__(
        self, fetcher: Fetcher, secrets: KnownSecrets, wake: Callable[[], None], patience: float | None = PATIENCE
    ) -> None:
        """A fetch that takes longer than `patience` goes on in the background, and then calls `wake`."""
        self.follower = Follower(fetcher, wake, patience)
        self.values_from: set[tuple[str, str]] = set()  # Those in the system namespace.
        self._context = fetcher.context
        self._secrets = secrets
        self._loaded: tuple[str, Versions] | None = None  # By the digest of the files.
        self._checked: int | None = None  # The hash of the values that are known to be within the limits.
        self._warned: tuple[int, Warned] | None = None  # By the hash of the files and the values.
        self._refusals = Backoff(first=1, longest=15)

    async def read_values(self, spec: Spec, cluster: Cluster) -> values.Values | ProvisionerError:
        """`cluster` has the bundle's rights. The redactor then knows the secret values, whatever happens next."""
        self.values_from = {entry.reference for entry in spec.config.values_from if not entry.namespace}
        try:
            given = await values.collect(spec.config, self._context, values.Home(spec.install_namespace, cluster))
            await self._vet(spec, given)
        except ProvisionerError as error:
            return refusal_of(error)
        self._refusals.reset()
        return given

    async def _vet(self, spec: Spec, given: values.Values) -> list[Layer]:
        """All the layers, with the values files that were fetched last."""
        snapshot = self.follower.snapshot
        layers = [*(snapshot.values if snapshot else ()), *given.layers]
        if spec.config.values_from:
            await self._secrets.learn_values(layers)
        if self._checked != (key := hash(tuple(layers))):
            await threads.compute(weight(layers), partial(check_limits, layers))
            self._checked = key
        return layers

    async def resolve(self, name: str, spec: Spec, cluster: Cluster, generation: int = 0) -> Resolution:
        given = await self.read_values(spec, cluster)
        source, snapshot = await self._fetch(spec, generation)
        if snapshot is None:
            return Resolution((source,))
        digest = snapshot.digest
        files = partial(self._context.cache.hold, digest)
        try:
            if snapshot.fault:
                raise ContentError(snapshot.fault)
            if not self._loaded or self._loaded[0] != digest:
                async with files() as root:
                    self._loaded = digest, await threads.run(partial(bundle.load, root, name, spec))
        except ContentError as error:
            return Resolution((source, LoadFailed(str(error))), problem=error)
        versions = self._loaded[1]
        results = (source, Loaded(versions))
        if isinstance(given, ProvisionerError):
            again_in = self._refusals.failed(time.monotonic()) if isinstance(given, values.Refused) else None
            return Resolution((*results, Result(again_in=again_in)), problem=given, versions=versions)
        try:
            await self._secrets.learn_patches(spec.patches)
            layers = await self._vet(spec, given)
        except ContentError as error:
            return Resolution(results, problem=error, versions=versions)
        content = digest if values_files.may_read_files(given.layers) else snapshot.content_digest
        wanted = wanted_digest(content, layers, spec.patches)
        desired = Desired(name, spec, versions, layers, wanted, files, self._context.image)
        warned = Warned("values", (*given.warnings, *(await self._unknown_values(desired)).lines))
        return Resolution((*results, ValuesSkipped(tuple(given.skipped)), warned), desired, versions=versions)

    async def _unknown_values(self, desired: Desired) -> Warned:
        if not (desired.values or desired.spec.config.values_files) or desired.spec.health.warnings == "Ignore":
            return Warned("values")
        key = hash((desired.digest, desired.spec.config.values_files, *desired.values))
        if not self._warned or self._warned[0] != key:
            async with desired.files() as root:
                lines = await threads.run(partial(bundle.unknown_values, root, desired.spec, desired.values))
            self._warned = key, Warned("values", tuple(lines))
        return self._warned[1]

    async def _fetch(self, spec: Spec, generation: int) -> tuple[Result, Snapshot | None]:
        """Also returns the files to use. The last good ones outlive an outage of the source."""
        follower, source = self.follower, spec.source
        again_in = await follower.poll(source, generation, spec.interval, Layout.of(spec))
        snapshot = follower.snapshot
        if follower.settled and follower.error:
            await self._secrets.learn_source(source, follower.error, self._context)
            usable = snapshot if snapshot and snapshot.digest in self._context.cache else None
            error = follower.error
            return FetchFailed(str(error), snapshot is not None, error.revision, again_in=again_in), usable
        if follower.settled and snapshot:
            resolved = {"type": source.type, source.type: snapshot.pinned, "digest": snapshot.content_digest}
            origin = f"{snapshot.origin}, signed by {snapshot.signer}" if snapshot.signer else snapshot.origin
            return Fetched(origin, snapshot.content_digest, resolved, again_in=again_in), snapshot
        return Fetching(source.type, again_in=again_in), None
