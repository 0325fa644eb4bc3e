"""The file system of a container image."""

from functools import partial

from provisioner.api.errors import SourceError
from provisioner.api.spec import ImageSource
from provisioner.sources import auth, layers
from provisioner.sources.context import Context, Snapshot
from provisioner.sources.registry import credentials, manifest, reference
from provisioner.sources.registry.client import Client
from provisioner.sources.registry.connection import Access
from provisioner.sources.verify import cosign
from provisioner.sources.verify.trust import ANYONE, Trust


async def fetch(source: ImageSource, context: Context, previous: Snapshot | None, trust: Trust = ANYONE) -> Snapshot:
    image = reference.parse(source.ref)
    access = await _access(source, image, context)
    client = Client(image, access, context.tally, context.shared.retries)
    digest = image.digest or await client.resolve(image.tag)
    context.tally.revision = digest
    if previous and previous.marker == digest:
        return previous
    pinned = f"{image.name}@{digest}"
    signer = await cosign.verify(client, digest, trust.cosign, context) if trust.cosign else ""
    files = await context.files(("image", pinned, access), partial(_pull, client, digest, context))
    return Snapshot(files, f"the image {pinned}", {"ref": pinned}, digest, signer=signer)


async def _access(source: ImageSource, image: reference.Reference, context: Context) -> Access:
    found, if_refused = credentials.Credentials(), "name a Docker config Secret in pullSecret"
    identity = auth.Identity()
    if name := source.pull_secret:
        data = await context.read("Secret", name)
        if not data.keys().isdisjoint(auth.KEYS):
            identity = await auth.read(name, data)
        if data.keys().isdisjoint(auth.KEYS) or not data.keys().isdisjoint(credentials.KEYS):
            found = credentials.find(name, data, image)
        if_refused = f'{"check the" if found else "add an"} entry for {image.host} in the Secret "{name}"'
        if identity.authorization and not found:
            found = credentials.Credentials(identity.authorization)
            if_refused = f'check the password or the bearerToken in the Secret "{name}"'
    if_untrusted = "put its authority in certificateData or in ca.crt of the pullSecret, or set insecureSkipTLSVerify"
    return Access(
        found, source.insecure_skip_tls_verify, source.certificate_data, if_refused, if_untrusted, identity.tls_files
    )


async def _pull(client: Client, digest: str, context: Context) -> str:
    wanted = [layer for layer in await client.layers(digest) if layer.media_type != manifest.PROVENANCE_LAYER]
    distinct = {layer.digest: layer for layer in wanted}
    context.tally.expect(sum(layer.size for layer in distinct.values()))
    with context.cache.scratch() as scratch:
        for layer in distinct.values():
            await client.save(layer, scratch / layer.digest)
        try:
            return await context.cache.store(
                partial(layers.unpack, [scratch / layer.digest for layer in wanted], scratch)
            )
        except SourceError as error:
            raise SourceError(f"{client.name}: {error}") from error
