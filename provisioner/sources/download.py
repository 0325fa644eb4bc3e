"""One HTTP download, with errors that a person can act on."""

import hashlib
import os
import socket
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
from yarl import URL

from provisioner.api.errors import SourceError
from provisioner.sources.limits import MIB, Tally

CONNECT_TIMEOUT = 10
SILENCE_TIMEOUT = 20

_ADVICE = {
    401: "check the username and password in auth.secret",
    403: "check that the account in auth.secret may read it",
    404: "check the address and the version",
}


def public(url: str) -> str:
    """Without the parts that may be credentials: the user, the password and the query."""
    try:
        return str(URL(url).with_user(None).with_query(None).with_fragment(None))
    except ValueError:
        return "the URL"


@asynccontextmanager
async def get(
    url: str,
    headers: Mapping[str, str],
    tls: ssl.SSLContext | bool = True,
    *,
    method: str = "GET",
    form: Mapping[str, str] | None = None,
    if_untrusted: str = "",
) -> AsyncIterator[aiohttp.ClientResponse]:
    """Any answer, whatever its status. aiohttp drops Authorization on a redirect to another host or port."""
    timeout = aiohttp.ClientTimeout(sock_connect=CONNECT_TIMEOUT, sock_read=SILENCE_TIMEOUT)
    headers = {"User-Agent": "bundle-provisioner", "Accept-Encoding": "identity", **headers}
    try:
        target = URL(url).with_user(None) if "Authorization" in headers else URL(url)
        async with (
            # Some servers label a .tgz as gzip-encoded, and the limit is on the bytes that were sent.
            aiohttp.ClientSession(timeout=timeout, auto_decompress=False, trust_env=True) as session,
            # A form may hold credentials, which a redirect would take along.
            session.request(method, target, headers=headers, ssl=tls, data=form, allow_redirects=not form) as response,
        ):
            yield response
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        advice = (
            f"; {if_untrusted}" if if_untrusted and isinstance(error, aiohttp.ClientConnectorCertificateError) else ""
        )
        raise SourceError(f"{method} {public(url)} failed: {_cause(error)}{advice}.") from error


def require_success(response: aiohttp.ClientResponse, url: str) -> None:
    if response.status != 200:
        via = f" (redirected to {response.url.origin()})" if response.url.origin() != URL(url).origin() else ""
        advice = f"; {_ADVICE[response.status]}" if response.status in _ADVICE else ""
        raise SourceError(f"GET {public(url)}{via} answered {response.status} {response.reason}{advice}.")


def shows_its_end(response: aiohttp.ClientResponse) -> bool:
    """Otherwise the answer ends when the connection does, and one that is cut short looks whole."""
    return response.content_length is not None or "chunked" in response.headers.get("Transfer-Encoding", "").lower()


async def save(response: aiohttp.ClientResponse, path: Path, tally: Tally, algorithm: str = "sha256") -> str:
    """Return the digest of what was saved."""
    tally.expect(response.content_length or 0)
    digest = hashlib.new(algorithm)
    with path.open("wb") as file:
        async for chunk in response.content.iter_any():
            tally.add(len(chunk))
            digest.update(chunk)
            file.write(chunk)
    return f"{algorithm}:{digest.hexdigest()}"


async def read(response: aiohttp.ClientResponse, most: int) -> bytes:
    """A small answer, in memory."""
    content = bytearray()
    async for chunk in response.content.iter_any():
        content += chunk
        if len(content) > most:
            raise SourceError(f"the answer from {public(str(response.url))} is over the limit of {most / MIB:g} MiB.")
    return bytes(content)


def _cause(error: Exception) -> str:
    """Never the error's own text, which may quote the URL with its credentials."""
    match error:
        case aiohttp.ClientConnectorCertificateError():
            reason = getattr(error.certificate_error, "verify_message", "verification failed")
            return f"the server's certificate is not trusted ({reason.rstrip('.')})"
        case aiohttp.ClientSSLError():
            return "the TLS handshake failed; check that the server speaks HTTPS on this port"
        case aiohttp.ClientConnectorError(os_error=socket.gaierror()) | aiohttp.ClientConnectorDNSError():
            return f"the host {error.host} was not found"
        case aiohttp.ConnectionTimeoutError():
            return f"the connection timed out after {CONNECT_TIMEOUT}s"
        case TimeoutError():
            return f"the server stalled, and the read timed out after {SILENCE_TIMEOUT}s"
        case OSError(errno=int(number)):
            return os.strerror(number).lower()
        case aiohttp.TooManyRedirects():
            return "there were too many redirects"
        case aiohttp.RedirectClientError():
            return "it redirects to an address that is not HTTP"
        case aiohttp.ClientPayloadError() | aiohttp.ServerDisconnectedError():
            return "the server closed the connection before the answer was complete"
        case ValueError():
            return "the URL is not valid"
    return f"the answer is not valid HTTP ({type(error).__name__})"
