"""From a spec to its rendered documents, through the controller's own pipeline, on this machine and with no change."""

import json
import tempfile
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import Object
from provisioner.api.redaction import Redactor, everywhere
from provisioner.api.release import Versions
from provisioner.api.spec import Spec
from provisioner.api.values import Layer
from provisioner.cli.bundle.changes.given_data import Given, Overlaid
from provisioner.cluster import controller_pod
from provisioner.cluster.client import JSON, Cluster
from provisioner.helm.command import Helm, HelmCommand
from provisioner.helm.gateway.lookups import learn_lookups
from provisioner.helm.gateway.messages import Answer, Forward, Request
from provisioner.helm.gateway.server import Gateway
from provisioner.helm.render import Rendering
from provisioner.reconcile.known_secrets import KnownSecrets
from provisioner.reconcile.release.desired import Resolver
from provisioner.reconcile.release.forecast import rendering
from provisioner.reconcile.results import Warned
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
    warnings: tuple[str, ...] = ()  # About values.
    draft: rendering.Draft | None = None


@dataclass(frozen=True)
class Renderer:
    cluster: Cluster
    fetcher: Fetcher
    helm: Helm
    checkout: Path | None = None  # It stands in for every source.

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
                context = Context(cluster, system_namespace, limits, cache, image=pod.image, helm=helm.path)
                yield cls(cluster, Fetcher(context), helm)
            finally:
                helm.guard.close()

    def with_objects(self, given: Iterable[Given]) -> "Renderer":
        """One that reads these ConfigMaps and Secrets in place of the cluster's. It shares the cache."""
        context = replace(self.fetcher.context, cluster=Overlaid(self.cluster, given))
        return replace(self, fetcher=Fetcher(context, self.checkout))

    def with_checkout(self, folder: Path) -> "Renderer":
        return replace(self, fetcher=Fetcher(self.fetcher.context, folder), checkout=folder)

    async def render(
        self, name: str, spec: Spec, redactor: Redactor, *, upgrade: bool, user: str = "", awaits_kinds: bool = False
    ) -> Rendered:
        """Fetch, load and render. The redactor learns the new secrets; an error is the caller's to redact."""
        resolver = Resolver(self.fetcher, KnownSecrets(redactor), wake=lambda: None, patience=None)
        resolution = await resolver.resolve(name, spec, self.fetcher.context.cluster.acting_as(user))
        if (desired := resolution.desired) is None:
            raise resolution.problem or resolver.follower.error or ProvisionerError("The source gave no files.")
        try:
            async with self._helm(redactor, user) as helm:
                draft = await rendering.draft(desired, helm, redactor, upgrade=upgrade, awaits_kinds=awaits_kinds)
        except ProvisionerError as error:
            if not resolution.skipped:
                raise
            raise ProvisionerError(" ".join([f"{str(error).rstrip('.')}.", *resolution.skipped])) from None
        warnings = tuple(line for result in resolution.results if isinstance(result, Warned) for line in result.lines)
        content = desired.versions, desired.digest, draft.output, draft.chart.definitions, desired.values
        return Rendered(*content, resolution.skipped, warnings, draft)

    @asynccontextmanager
    async def _helm(self, redactor: Redactor, user: str) -> AsyncIterator[HelmCommand]:
        """Through a gateway, which alone can see the Secrets that the chart looks up."""
        cluster = self.fetcher.context.cluster
        given = cluster.bodies if isinstance(cluster, Overlaid) else {}

        async def intercept(request: Request, forward: Forward) -> Answer:
            if request.path in given:
                return Answer(200, JSON, json.dumps(given[request.path]).encode())
            return await learn_lookups(redactor, request, forward)

        with tempfile.TemporaryDirectory(dir=self.helm.home) as scratch:
            async with Gateway.serve() as gateway, gateway.open(self.cluster.acting_as(user), intercept) as address:
                yield HelmCommand(self.helm, Path(scratch), gateway=address)
