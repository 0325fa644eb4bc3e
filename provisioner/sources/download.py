"""One HTTP download, with errors that a person can act on."""

import asyncio
import hashlib
import os
import socket
import ssl
import zlib
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import aiohttp
from yarl import URL

from provisioner.access import proxies
from provisioner.api.errors import SourceError
from provisioner.sources import complaints, retries, urls
from provisioner.sources.auth import IF_HUNG_UP, IF_REFUSED, NO_TLS_FILES, TlsFiles
from provisioner.sources.limits import MIB, Tally

CONNECT_TIMEOUT = 10
SILENCE_TIMEOUT = 20
_MOST_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)
_LONGEST_HEADER = 65536  # aiohttp's own 8 KiB are less than some signed addresses need.
_LONGEST_COMPLAINT = 16384
_COMPLAINT_TIMEOUT = 3

_ADVICE = {
    401: IF_REFUSED,
    403: "check that the account in auth.secret may read it",
    404: "check the address and the version",
    429: "it limits requests, so log in or raise the interval",
}


class _BadRedirect(aiohttp.ClientError):
    """Its text quotes no address."""


def public(url: str) -> str:
    """Without the parts that may be credentials: the user, the password and the query."""
    try:
        return str(urls.parse(url).with_user(None).with_query(None))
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
    tls_files: TlsFiles = NO_TLS_FILES,
) -> AsyncIterator[aiohttp.ClientResponse]:
    """Any answer, whatever its status. Authorization and the client certificate stay with the first server."""
    timeout = aiohttp.ClientTimeout(sock_connect=CONNECT_TIMEOUT, sock_read=SILENCE_TIMEOUT)
    headers = {"User-Agent": "bundle-provisioner", "Accept-Encoding": "identity", **headers}
    # Some servers label a .tgz as gzip-encoded, and the limit is on the bytes that were sent.
    options = {"auto_decompress": False, "max_field_size": _LONGEST_HEADER, "max_line_size": _LONGEST_HEADER}
    earlier: list[aiohttp.ClientResponse] = []
    target, is_answered = URL(), False
    try:
        target = urls.parse(url)
        async with proxies.session(proxies.proxy_for, timeout=timeout, **options) as session:
            while True:
                if login := urls.authorization(target):
                    headers.setdefault("Authorization", login)
                target = target.with_user(None)
                trust = tls if isinstance(tls, ssl.SSLContext) else await tls_files.context(insecure=not tls)
                async with session.request(
                    method, target, headers=headers, ssl=trust, data=form, allow_redirects=False
                ) as response:
                    # A form may hold credentials, which a redirect would take along.
                    if form or response.status not in _REDIRECTS or "Location" not in response.headers:
                        response._history = tuple(earlier)  # As when aiohttp follows, which keeps one TLS context.
                        is_answered = True
                        yield response
                        return
                earlier.append(response)
                target = _follow(response, len(earlier))
                if not urls.may_share_credentials(response.url, target):
                    headers.pop("Authorization", None)
                    tls_files = tls_files.anonymous
    except (aiohttp.ClientError, TimeoutError, ValueError, ssl.SSLError) as error:
        advice = (
            f"; {if_untrusted}" if if_untrusted and isinstance(error, aiohttp.ClientConnectorCertificateError) else ""
        )
        hung_up = isinstance(error, aiohttp.ClientOSError | aiohttp.ServerDisconnectedError) and _may_pass(error)
        if hung_up and target.scheme == "https" and not is_answered:  # The reset may overtake the server's alert.
            advice = f"; {IF_HUNG_UP}"
        via = _via(earlier[0].url, target) if earlier else ""
        message = f"{method} {public(url)}{via} failed: {_cause(error)}{advice}."
        raise (retries.Passing if _may_pass(error) else SourceError)(message) from error


async def check(response: aiohttp.ClientResponse, url: str) -> None:
    """Raise unless the answer is a success, with the server's own words."""
    if response.status != 200:
        raise failure(response, f"GET {public(url)}", await complaint(response), _advice(response))


def require_success(response: aiohttp.ClientResponse, url: str) -> None:
    """As `check`, without reading the answer. Only here because release 0.1.0 offered it."""
    if response.status != 200:
        raise failure(response, f"GET {public(url)}", "", _advice(response))


def failure(response: aiohttp.ClientResponse, subject: str, said: str, advice: str = "") -> SourceError:
    via = _via(response.history[0].url, response.url) if response.history else ""
    status = f"{response.status} {complaints.quotable(response.reason or '', _secrets(response))}".strip()
    return error_for(response, f"{subject}{via} answered {status}{said}{advice and f'; {advice}'}.")


def error_for(response: aiohttp.ClientResponse, message: str) -> SourceError:
    return retries.for_status(message, response.status, asked_pause(response))


def asked_pause(response: aiohttp.ClientResponse) -> float:
    return retries.asked_pause(response.headers.get("Retry-After", ""), response.headers.get("Date", ""))


async def complaint(response: aiohttp.ClientResponse, secrets: Iterable[str] = ()) -> str:
    """A clause with what the server said, or nothing if that only repeats the status."""
    body = b""
    if response.status >= 400:
        with suppress(aiohttp.ClientError, TimeoutError, zlib.error):
            async with asyncio.timeout(_COMPLAINT_TIMEOUT):
                received = b""
                while len(received) < _LONGEST_COMPLAINT and (chunk := await response.content.read(4096)):
                    received += chunk
            is_packed = received.startswith(b"\x1f\x8b")
            body = zlib.decompressobj(31).decompress(received, _LONGEST_COMPLAINT) if is_packed else received
    words = complaints.quotable(complaints.in_body(body, response.content_type), [*secrets, *_secrets(response)])
    return "" if words.lower() in f"{response.status} {response.reason}".lower() else f', saying "{words}"'


def shows_its_end(response: aiohttp.ClientResponse) -> bool:
    """Otherwise the answer ends when the connection does, and one that is cut short looks whole."""
    return response.content_length is not None or "chunked" in response.headers.get("Transfer-Encoding", "").lower()


async def save(response: aiohttp.ClientResponse, path: Path, tally: Tally, algorithm: str = "sha256") -> str:
    """Return the digest of what was saved."""
    tally.expect(response.content_length or 0)
    digest = hashlib.new(algorithm)
    with path.open("wb") as file:
        try:
            async for chunk in response.content.iter_any():
                tally.add(len(chunk))
                digest.update(chunk)
                file.write(chunk)
        except aiohttp.ClientError:
            tally.add(-file.tell())  # A retry starts from the beginning.
            raise
    return f"{algorithm}:{digest.hexdigest()}"


async def read(response: aiohttp.ClientResponse, most: int) -> bytes:
    """A small answer, in memory."""
    content = bytearray()
    async for chunk in response.content.iter_any():
        content += chunk
        if len(content) > most:
            raise SourceError(f"the answer from {public(str(response.url))} is over the limit of {most / MIB:g} MiB.")
    return bytes(content)


def tls_alert(error: BaseException | None) -> str:
    """OpenSSL's name for the alert with which the server ended the connection, if it did."""
    while error and "ALERT" not in (reason := str(getattr(error, "reason", ""))):
        error = error.__cause__
    return reason if error else ""


def _follow(response: aiohttp.ClientResponse, count: int) -> URL:
    if count > _MOST_REDIRECTS:
        raise _BadRedirect("there were too many redirects")
    with suppress(ValueError):
        target = urls.join(response.url, response.headers["Location"])
        if target.scheme in ("http", "https") and target.raw_host:
            return urls.without_dot_segments(target)  # Go resolves them in a redirect, but not in a given URL.
    raise _BadRedirect("it redirects to an address that is not HTTP")


def _via(first: URL, last: URL) -> str:
    return "" if urls.origin(first) == urls.origin(last) else f" (redirected to {last.origin()})"


def _advice(response: aiohttp.ClientResponse) -> str:
    had, has = ("Authorization" in hop.request_info.headers for hop in ((*response.history, response)[0], response))
    if response.status in (401, 403) and had and not has:
        return "credentials do not follow a redirect to another host or port"
    if response.status == 403 and response.url.raw_query_string and not has:
        return "if the address is signed, check that it has not expired"
    return _ADVICE.get(response.status, "")


def _secrets(response: aiohttp.ClientResponse) -> list[str]:
    secrets: list[str] = []
    for hop in (*response.history, response):
        secrets += complaints.secrets_in_query(hop.url.raw_query_string)
        for header in ("Authorization", "Proxy-Authorization"):
            secrets += complaints.secrets_in_header(hop.request_info.headers.get(header, ""))
    return secrets


def _may_pass(error: Exception) -> bool:
    """A connection that broke. One that was refused or timed out is left to the slower retries."""
    if isinstance(error, proxies.ProxyError):
        return error.status in retries.PASSING_STATUSES
    if isinstance(error, aiohttp.ClientConnectorError):
        return isinstance(error.os_error, ConnectionResetError)
    broken = aiohttp.ClientPayloadError | aiohttp.ServerDisconnectedError | aiohttp.ClientOSError | ConnectionError
    return isinstance(error, broken) and not tls_alert(error)


def _cause(error: Exception) -> str:
    """Never the error's own text, which may quote the URL with its credentials."""
    alert = tls_alert(error)
    match error:
        case proxies.ProxyError() | _BadRedirect():
            return str(error)
        case aiohttp.ClientConnectorCertificateError():
            reason = getattr(error.certificate_error, "verify_message", "verification failed")
            return f"the server's certificate is not trusted ({reason.rstrip('.')})"
        case _ if any(word in alert for word in ("CERTIFICATE", "UNKNOWN_CA", "HANDSHAKE_FAILURE", "DECRYPT")):
            name = alert.partition("ALERT_")[2].replace("_", " ").lower()
            return f"the server ended the TLS handshake ({name}); {IF_HUNG_UP}"
        case aiohttp.ClientSSLError() | ssl.SSLError():
            return "the TLS handshake failed; check that the server speaks HTTPS on this port"
        case aiohttp.ClientConnectorError(os_error=socket.gaierror()) | aiohttp.ClientConnectorDNSError():
            return f"the host {error.host} was not found"
        case aiohttp.ConnectionTimeoutError():
            return f"the connection timed out after {CONNECT_TIMEOUT}s"
        case TimeoutError():
            return f"the server stalled, and the read timed out after {SILENCE_TIMEOUT}s"
        case OSError(__cause__=ssl.SSLError()):  # Its number is OpenSSL's, and not the system's.
            return "the TLS connection broke"
        case OSError(errno=int(number)):
            return os.strerror(number).lower()
        case aiohttp.ClientPayloadError() | aiohttp.ServerDisconnectedError() | OSError():
            return "the server closed the connection before the answer was complete"
        case ValueError():
            return "the URL is not valid"
    return f"the answer is not valid HTTP ({type(error).__name__})"
