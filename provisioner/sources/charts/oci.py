"""Charts in an OCI registry, where a version is a tag with _ for +."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from provisioner.api import semver
from provisioner.api.errors import SourceError
from provisioner.sources import archive, workers
from provisioner.sources.auth import IF_REFUSED, IF_UNTRUSTED
from provisioner.sources.charts.index import DigestMismatch
from provisioner.sources.charts.repository import Repository
from provisioner.sources.context import Context
from provisioner.sources.registry import manifest, reference
from provisioner.sources.registry.client import Client, NotFound
from provisioner.sources.registry.connection import Access
from provisioner.sources.registry.credentials import Credentials
from provisioner.sources.verify import provenance


class Chart:
    def __init__(self, repository: Repository, address: str, context: Context) -> None:
        # A host without a dot is still a host here, and its credentials must not go to Docker Hub.
        self.reference = reference.parse(address.removeprefix("oci://"), has_host=True)
        if_refused = (
            IF_REFUSED if repository.authorization else "name a Secret with username and password in auth.secret"
        )
        credentials = Credentials(repository.authorization)
        self._access = Access(credentials, repository.insecure, "", if_refused, IF_UNTRUSTED, repository.tls_files)
        self.client = Client(self.reference, self._access, context.tally, context.shared.retries)
        self._context = context

    async def find(self, wanted: semver.Range) -> tuple[str, str]:
        """The version, and its manifest's digest."""
        if semver.is_exact(wanted.text):
            with suppress(NotFound):  # The tags tell what is near, or hold it with a v or with build metadata.
                return wanted.text, await self.resolve(wanted.text)
        tags = await self.client.tags()

        def choose() -> str:
            versions = (tag.replace("_", "+") for tag in workers.paced(tags))
            # A tag such as 1 or 20240131 is no chart's version, though it would parse as one.
            try:
                return wanted.choose(list(filter(semver.is_exact, versions)), self.reference.name)
            except SourceError:
                if wanted.text in tags:  # Helm does push a chart whose version is 1.2, and pulls it by that name.
                    return wanted.text
                raise

        version = await workers.run(choose)
        return version, await self.resolve(version)

    async def resolve(self, version: str) -> str:
        return await self.client.resolve(version.replace("+", "_"))

    async def files(self, digest: str, listed: str = "") -> str:
        """`listed` is the digest that an index gives, which may be the manifest's or the archive's."""
        key = ("chart", self.reference.name, digest, listed, self._access)
        return await self._context.files(key, partial(self._pull, digest, listed))

    async def save_with_provenance(self, digest: str, listed: str, path: Path) -> bytes:
        """Save the archive, and return its provenance file."""
        layers = await self.client.layers(digest)
        layer = self._chart_layer(layers, digest, listed)
        signed = next((layer for layer in layers if layer.media_type == manifest.PROVENANCE_LAYER), None)
        if signed is None:
            raise provenance.unsigned(f"{self.reference.name}@{digest} was pushed without a .prov file")
        await self.client.save(layer, path)
        return await self.client.read(signed)

    def _chart_layer(self, layers: list[manifest.Descriptor], digest: str, listed: str) -> manifest.Descriptor:
        name = self.reference.name
        layer = next((layer for layer in layers if layer.media_type in manifest.CHART_LAYERS), None)
        if layer is None:
            raise SourceError(f"{name} is not a Helm chart; for a container image, use the source type image.")
        if listed not in ("", digest, layer.digest):
            raise DigestMismatch(listed, name, layer.digest)
        return layer

    async def _pull(self, digest: str, listed: str) -> str:
        name, layer = self.reference.name, self._chart_layer(await self.client.layers(digest), digest, listed)
        with self._context.cache.scratch() as scratch:
            await self.client.save(layer, scratch / "archive")
            return await archive.store(scratch / "archive", name, self._context.cache)
