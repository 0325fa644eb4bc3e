"""The few requests that the driver makes of the API server."""

import json
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import aiohttp
from yarl import URL

from driver import resource_api
from driver.base import DriverError, Object
from provisioner.access import login
from provisioner.access.connection import Connection, Request, RequestError, retry_after
from provisioner.access.credentials import REREAD_AFTER, Credential, Credentials
from provisioner.access.errors import AccessError
from provisioner.access.server import Server, Trust

WATCH_SECONDS = 300
GRACE_SECONDS = 5  # For the end of a watch to arrive.
_LONGEST_LINE = 8 << 20
PATIENCE = 15.0  # For how long a request waits when the server answers with Retry-After. The kubelet waits for 45 s.

Authorization = Callable[[], Awaitable[str | None]]


class ApiError(DriverError):
    def __init__(self, code: int, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.code = code
        self.retry_after = retry_after


class Kube:
    def __init__(
        self,
        server: Server | str,
        tls: ssl.SSLContext | None = None,
        authorization: Authorization | None = None,
        server_name: str | None = None,
    ) -> None:
        """The other parameters go with a `server` that is only a URL."""

        async def authorize() -> Credential:
            return Credential((authorization and await authorization()) or "", lifetime=REREAD_AFTER)

        if isinstance(server, str):
            server = Server(server.rstrip("/"), Trust(ready_made=tls), Credentials(authorize), server_name)
        self._server = server
        self._connection = Connection(server)
        self._version: str | None = None

    @classmethod
    async def connect(cls, kubeconfig: str | None = None, context: str | None = None) -> "Kube":
        try:
            choice = login.choose(kubeconfig, context)
            return cls(await login.of_context(choice.selection) if choice else login.of_this_pod())
        except AccessError as error:
            raise DriverError(str(error)) from None

    async def close(self) -> None:
        await self._connection.close()
        self._server.credentials.close()

    async def resource_version(self) -> str:
        self._version = self._version or resource_api.choose_version(await self.served_versions())
        return self._version

    async def served_versions(self) -> list[str]:
        groups = (await self.request("GET", "/apis"))["groups"]
        return [
            served["version"] for group in groups if group["name"] == resource_api.GROUP for served in group["versions"]
        ]

    async def request(self, method: str, path: str, body: Object | None = None, **query: str) -> Object:
        async with self._open(method, path, body, query, timeout=20, patience=PATIENCE) as response:
            return _object(await response.read(), path)

    async def wait_for_change(self, path: str, since: str, seconds: int = WATCH_SECONDS, **query: str) -> str | None:
        """Return None at the first change after the resourceVersion `since`, or else the version to go on from."""
        query |= {"watch": "true", "allowWatchBookmarks": "true", "resourceVersion": since}
        query["timeoutSeconds"], began, rest = str(seconds), time.monotonic(), b""
        async with self._open("GET", path, None, query, timeout=seconds + GRACE_SECONDS) as response:
            while len(rest) < _LONGEST_LINE and (chunk := await response.content.readany()):
                *lines, rest = (rest + chunk).split(b"\n")
                for line in filter(bytes.strip, lines):
                    if not (since := _bookmark(line, path)):
                        return None
        if rest.strip() or time.monotonic() < began + 1:
            raise ApiError(0, f"The watch of {path} was cut short")
        return since

    @asynccontextmanager
    async def _open(
        self, method: str, path: str, body: Object | None, query: dict[str, str], timeout: float, patience: float = 0
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        url = URL(self._server.url + path).with_query(query)
        headers = {"User-Agent": "cpu-driver", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        limit = aiohttp.ClientTimeout(total=timeout, sock_connect=5)
        try:
            async with self._connection.send(Request(method, url, headers, data, limit, patience)) as response:
                if response.status == 404:
                    self._version = None  # A cluster upgrade may have removed it.
                if response.status >= 400:
                    raise await _refusal(response, f"{method} {path}")
                yield response
        except RequestError as error:
            raise ApiError(error.status, str(error), error.retry_after) from error


def _object(content: bytes, path: str) -> Object:
    with suppress(ValueError):
        if isinstance(answer := json.loads(content), dict):
            return answer
    raise garbled(path)


def _bookmark(line: bytes, path: str) -> str:
    """The resourceVersion of a bookmark, or "" for a change."""
    event = _object(line, path)
    with suppress(LookupError, TypeError, ValueError, AttributeError):
        kind, body = event["type"], event["object"]
        if kind == "ERROR":
            wait = float((body.get("details") or {}).get("retryAfterSeconds") or 0)
            raise ApiError(int(body.get("code") or 500), f"GET {path}: {body.get('message')}", wait)
        if kind in ("ADDED", "MODIFIED", "DELETED", "BOOKMARK") and (version := body["metadata"]["resourceVersion"]):
            return str(version) if kind == "BOOKMARK" else ""
    raise garbled(path)


def garbled(path: str) -> ApiError:
    return ApiError(0, f"The answer to {path} is not the API server's; check what stands before it")


async def _refusal(response: aiohttp.ClientResponse, request: str) -> ApiError:
    message = await response.text(errors="replace")
    with suppress(ValueError, LookupError, TypeError):
        message = str(json.loads(message)["message"])
    message = message.strip()[:1000] or f"{response.status} {response.reason}"
    return ApiError(response.status, f"{request}: {message}", retry_after(response) or 0)
