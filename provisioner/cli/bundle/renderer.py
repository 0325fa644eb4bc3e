"""From a spec to its rendered documents, through the controller's own pipeline, on this machine and with no change."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import Object
from provisioner.api.redaction import Redactor, everywhere
from provisioner.api.release import Versions
from provisioner.api.spec import Spec, format_duration
from provisioner.api.values import Layer
from provisioner.cluster import controller_pod
from provisioner.cluster.client import Cluster
from provisioner.helm.command import Helm
from provisioner.helm.gateway.lookups import learn_lookups
from provisioner.helm.gateway.server import Gateway
from provisioner.helm.render import Rendering, Request, render
from provisioner.reconcile.known_secrets import KnownSecrets
from provisioner.reconcile.release.deploy import dry_run_request
from provisioner.reconcile.release.desired import Resolver
from provisioner.sources.cache import Cache
from provisioner.sources.context import Context
from provisioner.sources.fetcher import Fetcher
from provisioner.sources.limits import Limits


@dataclass(frozen=True)
class Rendered:
    versions: Versions
    digest: str  # Of the files and the values. The controller runs Helm only if the release has another.
    output: Rendering
    definitions: list[Object]  # From crds/.
    values: list[Layer]
    skipped: tuple[str, ...] = ()  # A sentence for each optional entry of valuesFrom that gave nothing.


@dataclass(frozen=True)
class Renderer:
    cluster: Cluster
    fetcher: Fetcher
    helm: Helm

    @classmethod
    @asynccontextmanager
    async def open(cls, cluster: Cluster, system_namespace: str, helm_path: str | None) -> AsyncIterator["Renderer"]:
        with tempfile.TemporaryDirectory(prefix="kubectl-bundle-") as folder:
            try:
                helm, limits = await Helm.find(helm_path, Path(folder), cluster.login), Limits()
            except ProvisionerError as error:  # Helm may have to be downloaded, through a proxy.
                raise ProvisionerError(everywhere(str(error))) from None
            cache = Cache(Path(folder) / "sources", limits)
            try:
                pod = await controller_pod.working(cluster, system_namespace)
                yield cls(cluster, Fetcher(Context(cluster, system_namespace, limits, cache, image=pod.image)), helm)
            finally:
                helm.guard.close()

    async def render(self, name: str, spec: Spec, redactor: Redactor, *, upgrade: bool) -> Rendered:
        """Fetch, load and render. The redactor learns the new secrets; an error is the caller's to redact."""
        resolver = Resolver(self.fetcher, KnownSecrets(redactor), wake=lambda: None, patience=None)
        resolution = await resolver.resolve(name, spec, self.cluster)
        if (desired := resolution.desired) is None:
            raise resolution.problem or resolver.follower.error or ProvisionerError("The source gave no files.")
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(desired.files())
            scratch = stack.enter_context(tempfile.TemporaryDirectory(dir=self.helm.home))
            chart = await desired.chart(Path(scratch))
            try:
                async with asyncio.timeout(spec.timeout):
                    output = await self._dry_run(dry_run_request(desired, chart, upgrade=upgrade), redactor)
            except TimeoutError:
                limit = format_duration(spec.timeout)
                raise ProvisionerError(f"Helm did not render the chart within {limit} (spec.timeout).") from None
            except ProvisionerError as error:
                if not resolution.skipped:
                    raise
                raise ProvisionerError(" ".join([f"{str(error).rstrip('.')}.", *resolution.skipped])) from None
        return Rendered(desired.versions, desired.digest, output, chart.definitions, desired.values, resolution.skipped)

    async def _dry_run(self, request: Request, redactor: Redactor) -> Rendering:
        """Through a gateway, which alone can see the Secrets that the chart looks up."""
        async with Gateway.serve() as gateway, gateway.open(self.cluster, partial(learn_lookups, redactor)) as address:
            return await render(self.helm, request, redactor, address)
