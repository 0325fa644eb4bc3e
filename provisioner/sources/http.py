"""A .tgz archive on a web server."""

from functools import partial
from pathlib import Path

from provisioner.api.spec import HttpSource
from provisioner.sources import archive, download, urls
from provisioner.sources.auth import IF_UNTRUSTED
from provisioner.sources.context import Context, Snapshot
from provisioner.sources.verify import provenance
from provisioner.sources.verify.trust import ANYONE, Trust


async def fetch(source: HttpSource, context: Context, previous: Snapshot | None, trust: Trust = ANYONE) -> Snapshot:
    identity, origin = await context.identity(source.auth), download.public(source.url)
    headers = {"Authorization": identity.authorization} if identity.authorization else {}
    unless_same = {"If-None-Match": previous.marker} if previous and previous.marker else {}
    verify = not source.auth.insecure_skip_verify
    get = partial(download.get, tls=verify, if_untrusted=IF_UNTRUSTED, tls_files=identity.tls_files)

    async def save(path: Path) -> str | Snapshot:
        """The new archive's ETag, or else the snapshot that still holds."""
        async with get(source.url, headers | unless_same) as response:
            if previous and response.status == 304:
                return previous
            await download.check(response, source.url)
            await download.save(response, path, context.tally)
            return response.headers.get("ETag", "")

    async def read_provenance() -> bytes:
        async with get(url := provenance.address(source.url), headers) as response:
            return await provenance.read(response, url)

    with context.cache.scratch() as scratch:
        outcome = await context.shared.retries.run((source.url, identity), partial(save, scratch / "archive"))
        if isinstance(outcome, Snapshot):
            return outcome
        signer = ""
        if trust.provenance:
            signed = await context.shared.retries.run((source.url, identity), read_provenance)
            name = urls.parse(source.url).name
            signer = await provenance.verify(scratch / "archive", name, signed, trust.provenance, context)
        digest = await archive.store(scratch / "archive", origin, context.cache)
    return Snapshot(digest, origin, {"url": origin}, outcome, signer=signer)
