"""A .tgz archive on a web server."""

from functools import partial

from provisioner.api.errors import SourceError
from provisioner.api.spec import HttpSource
from provisioner.sources import archive, download
from provisioner.sources.context import Context, Snapshot


async def fetch(source: HttpSource, context: Context, previous: Snapshot | None) -> Snapshot:
    headers, origin = {}, download.public(source.url)
    if authorization := await context.authorization(source.auth):
        headers["Authorization"] = authorization
    if previous and previous.marker:
        headers["If-None-Match"] = previous.marker
    with context.cache.scratch() as scratch:
        async with download.get(source.url, headers, tls=not source.auth.insecure_skip_verify) as response:
            if previous and response.status == 304:
                return previous
            download.require_success(response, source.url)
            await download.save(response, scratch / "archive", context.tally)
        try:
            digest = await context.cache.store(partial(archive.unpack, scratch / "archive"))
        except SourceError as error:
            raise SourceError(f"{origin}: {error}") from error
    return Snapshot(digest, origin, {"url": origin}, response.headers.get("ETag", ""))
