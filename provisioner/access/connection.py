"""Sends requests to an API server. It logs in again after a 401, and obeys Retry-After."""

import asyncio
import math
import re
import ssl
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from functools import cache

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from provisioner.access import proxies
from provisioner.access.credentials import Credential
from provisioner.access.errors import AccessError
from provisioner.access.server import Server

MOST_RETRIES = 10  # As in client-go.
LONGEST_WAIT = 300.0
SILENCE = "it did not answer in time"
_MOST_WAITS = 4096
_IMPERSONATE = "Impersonate-User"


class RequestError(AccessError):
    """The message is a whole sentence. `status` is 0 unless the server has told us to wait for `retry_after`."""

    def __init__(self, message: str, status: int = 0, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after


@dataclass(frozen=True)
class Request:
    method: str
    url: URL
    headers: Mapping[str, str]
    body: bytes | None = field(repr=False)
    timeout: aiohttp.ClientTimeout  # For each attempt.
    patience: float = 0  # For how long, in all, it may wait because of Retry-After.
    check: Callable[[], None] = lambda: None  # Called just before each attempt, and may raise.


class Connection:
    def __init__(self, server: Server) -> None:
        self.server = server
        self._origin = URL(server.url).origin()
        choose = cache(lambda: server.proxy(self._origin))
        self._session = proxies.session(
            lambda _: choose(),
            keep_idle=server.keep_idle,
            cookie_jar=aiohttp.DummyCookieJar(),
            middlewares=[self._stay_on_the_server],
        )
        # By user, method and path. One kind may be throttled for long, and that must not hold up the others.
        self._waits: dict[tuple[str, str, str], tuple[float, int]] = {}

    async def close(self) -> None:
        await self._session.close()

    @asynccontextmanager
    async def send(self, request: Request) -> AsyncIterator[aiohttp.ClientResponse]:
        """The last response, whatever its status. A failure, also while the body is read, is a RequestError."""
        try:
            async with await self._send_patiently(request) as response:
                yield response
        except (aiohttp.ClientError, TimeoutError, ssl.SSLError) as error:
            raise RequestError(f"Cannot reach the API server at {self.server.url}: {_explain(error)}") from error

    async def _send_patiently(self, request: Request) -> aiohttp.ClientResponse:
        key = request.headers.get(_IMPERSONATE, ""), request.method, request.url.raw_path
        deadline, retries = time.monotonic() + request.patience, 0
        while True:
            until, status = self._waits.get(key, (0.0, 0))
            if (remaining := until - time.monotonic()) > 0:
                if until > deadline:
                    message = f"The API server answered {status} to {request.method} {request.url.path}"
                    raise RequestError(f"{message}, and asked us to wait", status, math.ceil(remaining))
                await asyncio.sleep(remaining)
            response = await self._send_logged_in(request)
            if (seconds := retry_after(response)) is None:
                return response
            self._remember(key, until := time.monotonic() + seconds, response.status)
            if until > deadline or retries == MOST_RETRIES:
                return response
            retries += 1
            response.release()

    def _remember(self, key: tuple[str, str, str], until: float, status: int) -> None:
        self._waits.pop(key, None)
        self._waits[key] = until, status
        if len(self._waits) > _MOST_WAITS:
            del self._waits[next(iter(self._waits))]

    async def _send_logged_in(self, request: Request) -> aiohttp.ClientResponse:
        """A request that got 401 has had no effect, so it is safe to send it again."""
        used = await self._log_in()
        response = await self._attempt(request, used)
        if response.status != 401:
            return response
        try:
            fresh = await self._log_in()
        except BaseException:
            response.release()
            raise
        if (fresh.authorization, fresh.certificate) == (used.authorization, used.certificate):
            self.server.credentials.refused(fresh)
            return response
        response.release()
        return await self._attempt(request, fresh)

    async def _log_in(self) -> Credential:
        try:
            self.server.trust.context_for(credential := await self.server.credentials.current())
        except AccessError as error:
            raise RequestError(f"Cannot log in to the API server at {self.server.url}: {error}") from None
        return credential

    async def _attempt(self, request: Request, credential: Credential) -> aiohttp.ClientResponse:
        headers = CIMultiDict(request.headers)
        if _IMPERSONATE not in headers:  # Another user must not inherit the kubeconfig's as-groups.
            headers.extend(self.server.impersonation)
        if credential.authorization:
            headers["Authorization"] = credential.authorization
        request.check()
        response = await self._session.request(
            request.method,
            request.url,
            data=request.body,
            headers=headers,
            timeout=request.timeout,
            ssl=self.server.trust.context,
            server_hostname=self.server.server_name,
        )
        (self.server.credentials.refused if response.status == 401 else self.server.credentials.accepted)(credential)
        return response

    async def _stay_on_the_server(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        url, origin = request.url, self._origin
        if (url.scheme, url.raw_host, url.port) != (origin.scheme, origin.raw_host, origin.port):
            raise aiohttp.ClientError(f"it redirects to {url.origin()}, where we do not send the login")
        return await send(request)


def retry_after(response: aiohttp.ClientResponse) -> float | None:
    """The seconds to wait, if this is an answer after which client-go would try again."""
    text = response.headers.get("Retry-After", "").strip()
    if not text or (response.status != 429 and response.status < 500):
        return None
    with suppress(ValueError, OverflowError):
        seconds = int(text) if text.isdecimal() else parsedate_to_datetime(text).timestamp() - time.time()
        return min(max(seconds, 0), LONGEST_WAIT)
    return None


def _explain(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        reason = getattr(error.certificate_error, "verify_message", "verification failed").rstrip(".")
        advice = "server, or set tls-server-name" if "mismatch" in reason else "certificate-authority"
        return f"its certificate is not trusted ({reason}); check the kubeconfig's {advice}"
    if isinstance(error, aiohttp.TooManyRedirects):
        return "it redirects in a circle"
    return re.sub(r" ssl:(<.*?>|\w+)", "", str(error)) or SILENCE  # aiohttp adds the address of a Python object.
