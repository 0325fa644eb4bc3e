"""A .tgz archive on a web server."""

from functools import partial
from pathlib import Path

from provisioner.api.errors import SourceError
from provisioner.api.spec import HttpSource
from provisioner.sources import archive, download
from provisioner.sources.auth import IF_UNTRUSTED
from provisioner.sources.context import Context, Snapshot


async def fetch(source: HttpSource, context: Context, previous: Snapshot | None) -> Snapshot:
    identity, origin = await context.identity(source.auth), download.public(source.url)
    headers = {"Authorization": identity.authorization} if identity.authorization else {}
    if previous and previous.marker:
        headers["If-None-Match"] = previous.marker

    async def save(path: Path) -> str | Snapshot:
        """The new archive's ETag, or else the snapshot that still holds."""
        verify, files = not source.auth.insecure_skip_verify, identity.tls_files
        async with download.get(source.url, headers, verify, if_untrusted=IF_UNTRUSTED, tls_files=files) as response:
            if previous and response.status == 304:
                return previous
            await download.check(response, source.url)
            await download.save(response, path, context.tally)
            return response.headers.get("ETag", "")

    with context.cache.scratch() as scratch:
        outcome = await context.shared.retries.run((source.url, identity), partial(save, scratch / "archive"))
        if isinstance(outcome, Snapshot):
            return outcome
        try:
            digest = await context.cache.store(partial(archive.unpack, scratch / "archive"))
        except SourceError as error:
            raise SourceError(f"{origin}: {error}") from error
    return Snapshot(digest, origin, {"url": origin}, outcome)
