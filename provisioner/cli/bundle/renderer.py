"""From a spec to its rendered documents, as the controller gets there, but on this machine and with no change."""

import asyncio
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import Object
from provisioner.api.plan import wanted_digest
from provisioner.api.redaction import Redactor
from provisioner.api.release import Versions
from provisioner.api.spec import Spec, format_duration
from provisioner.api.values import Layer
from provisioner.cluster.client import Cluster
from provisioner.formats import bundle
from provisioner.helm.command import Helm
from provisioner.helm.render import Rendering, Request, render
from provisioner.sources import values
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


@dataclass(frozen=True)
class Renderer:
    cluster: Cluster
    fetcher: Fetcher
    helm: Helm

    @classmethod
    @asynccontextmanager
    async def open(cls, cluster: Cluster, system_namespace: str, helm_path: str | None) -> AsyncIterator["Renderer"]:
        with tempfile.TemporaryDirectory(prefix="kubectl-bundle-") as folder:
            helm, limits = await Helm.find(helm_path, Path(folder), cluster.login), Limits()
            context = Context(cluster, system_namespace, limits, Cache(Path(folder) / "sources", limits))
            try:
                yield cls(cluster, Fetcher(context), helm)
            finally:
                helm.guard.close()

    async def render(self, name: str, spec: Spec, redactor: Redactor, *, upgrade: bool) -> Rendered:
        """Fetch, load and render. The redactor learns the new secrets; an error is the caller's to redact."""
        layers = await values.read(spec.config, self.fetcher.context)
        redactor.learn(text for each in layers if each.is_secret for text in each.texts())
        look = self.fetcher.look(spec.source, time.monotonic(), None)  # Held, or it would be cancelled.
        snapshot = await look.task
        if isinstance(snapshot, ProvisionerError):
            raise snapshot
        with (
            self.fetcher.context.cache.use(snapshot.digest) as root,
            tempfile.TemporaryDirectory(dir=self.helm.home) as scratch,
        ):
            versions, chart = bundle.load(root, name, spec), bundle.prepare(root, name, spec, layers, Path(scratch))
            request = Request(
                name,
                spec.install_namespace,
                chart.path,
                layers,
                upgrade,
                bool(chart.definitions or chart.prerequisites),
                spec.adopt.enabled,
            )
            try:
                async with asyncio.timeout(spec.timeout):
                    output = await render(self.helm, request, redactor)
            except TimeoutError:
                limit = format_duration(spec.timeout)
                raise ProvisionerError(f"Helm did not render the chart within {limit} (spec.timeout).") from None
        return Rendered(versions, wanted_digest(snapshot.digest, layers), output, chart.definitions, layers)
