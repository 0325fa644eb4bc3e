"""The few requests that the driver makes of the API server."""

import json
import os
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import aiohttp

from driver import resource_api
from driver.base import DriverError, Object

_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
WATCH_SECONDS = 300
GRACE_SECONDS = 5  # For the end of a watch to arrive.
_LONGEST_LINE = 8 << 20

Authorization = Callable[[], Awaitable[str | None]]


class ApiError(DriverError):
    def __init__(self, code: int, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.code = code
        self.retry_after = retry_after


class Kube:
    def __init__(
        self, server: str, tls: ssl.SSLContext, authorization: Authorization, server_name: str | None = None
    ) -> None:
        self._server = server.rstrip("/")
        self._server_name = server_name
        self._authorization = authorization
        self._version: str | None = None
        self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=tls), trust_env=True)

    @classmethod
    async def connect(cls, kubeconfig: str | None = None, context: str | None = None) -> "Kube":
        # With the proxy variables aiohttp also reads ~/.netrc, and would send its passwords along.
        os.environ["NETRC"] = os.devnull
        kubeconfig = kubeconfig or os.environ.get("KUBECONFIG")
        if kubeconfig or "KUBERNETES_SERVICE_HOST" not in os.environ:
            return await cls._from_kubeconfig(kubeconfig, context)

        async def token() -> str:  # Read each time, because the kubelet rotates it.
            return "Bearer " + (_ACCOUNT / "token").read_text().strip()

        host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
        tls = ssl.create_default_context(cafile=_ACCOUNT / "ca.crt")
        return cls(f"https://{f'[{host}]' if ':' in host else host}:{port}", tls, token)

    @classmethod
    async def _from_kubeconfig(cls, path: str | None, context: str | None) -> "Kube":
        # Imported here to spare every node's plugin two seconds and tens of megabytes.
        from kubernetes.aio import client, config
        from kubernetes.aio.client.rest import RESTClientObject

        settings = client.Configuration()
        try:
            await config.load_kube_config(path, context, settings, persist_config=False)
        except Exception as error:  # A parser's message would quote the file, credentials included.
            cause = error if isinstance(error, config.ConfigException) else "it is missing or damaged"
            raise DriverError(f"Cannot use the kubeconfig {path or '~/.kube/config'}: {cause}") from None
        tls = RESTClientObject(settings).ssl_context
        return cls(
            settings.host, tls, lambda: settings.get_api_key_with_prefix("BearerToken"), settings.tls_server_name
        )

    async def close(self) -> None:
        await self._session.close()

    async def resource_version(self) -> str:
        self._version = self._version or resource_api.choose_version(await self.served_versions())
        return self._version

    async def served_versions(self) -> list[str]:
        groups = (await self.request("GET", "/apis"))["groups"]
        return [
            each["version"] for group in groups if group["name"] == resource_api.GROUP for each in group["versions"]
        ]

    async def request(self, method: str, path: str, body: Object | None = None, **query: str) -> Object:
        async with self._open(method, path, body, query, timeout=20) as response:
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
        self, method: str, path: str, body: Object | None, query: dict[str, str], timeout: float
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        authorization = await self._authorization()
        try:
            async with self._session.request(
                method,
                self._server + path,
                json=body,
                params=query,
                headers={"User-Agent": "cpu-driver", **({"Authorization": authorization} if authorization else {})},
                server_hostname=self._server_name,
                timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=5),
            ) as response:
                if response.status == 404:
                    self._version = None  # A cluster upgrade may have removed it.
                if response.status >= 400:
                    raise await _refusal(response, f"{method} {path}")
                yield response
        except (aiohttp.ClientError, TimeoutError) as error:
            raise ApiError(0, f"Cannot reach the API server at {self._server}: {str(error) or 'timed out'}") from error


def _object(content: bytes, path: str) -> Object:
    with suppress(ValueError):
        if isinstance(answer := json.loads(content), dict):
            return answer
    raise _garbled(path)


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
    raise _garbled(path)


def _garbled(path: str) -> ApiError:
    return ApiError(0, f"The answer to {path} is not the API server's; check what stands before it")


async def _refusal(response: aiohttp.ClientResponse, request: str) -> ApiError:
    message, wait = await response.text(errors="replace"), response.headers.get("Retry-After", "")
    with suppress(ValueError, LookupError, TypeError):
        message = str(json.loads(message)["message"])
    message = message.strip()[:1000] or f"{response.status} {response.reason}"
    return ApiError(response.status, f"{request}: {message}", float(wait) if wait.isdecimal() else 0)
