"""Requests to one cluster, as plain JSON. The generated API classes are slow and cannot name arbitrary kinds."""

import asyncio
import copy
import json
import re
import ssl
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from urllib.parse import urlencode

import aiohttp
from yarl import URL

from provisioner.access.connection import SILENCE, Connection, Request, RequestError, retry_after
from provisioner.api import deep_json, kubeyaml, redaction
from provisioner.api.errors import ProvisionerError
from provisioner.api.names import GROUP, Object
from provisioner.api.ownership import HELM_MANAGER
from provisioner.api.text import keep_head
from provisioner.cluster.health import is_custom_group
from provisioner.cluster.login import Login
from provisioner.cluster.request_share import PARALLEL_REQUESTS as PARALLEL_REQUESTS
from provisioner.cluster.request_share import RequestShare

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"
METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"

REQUEST_TIMEOUT = 30.0
PATIENCE = 30.0  # For how long a request waits when the server answers with Retry-After.
_AT_ONCE = 8


class ApiError(ProvisionerError):
    """The API server's refusal, or with code 0 the failure to reach it."""

    def __init__(self, code: int, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.code = code
        self.retry_after = retry_after

    @property
    def transient(self) -> bool:
        return self.code in (0, 409, 429) or self.code >= 500

    @property
    def refuses_the_apply(self) -> bool:
        """How a server-side apply fails on content that another kind of write may get through."""
        return self.code in (400, 422, 500)


def refusal_of(error: ProvisionerError) -> ProvisionerError:
    """The error, if it is worth reporting at once. One that may pass is raised, so that the whole pass is retried."""
    if isinstance(error, ApiError) and error.transient:
        raise error
    return error


class Cluster:
    def __init__(self, login: Login) -> None:
        self.login = login
        self.configuration = login.configuration
        self._server = login.server.url
        self._connection = Connection(login.server)
        self.may_write: Callable[[], bool] = lambda: True
        self._requests = RequestShare()
        self._headers = {"User-Agent": "bundle-provisioner", "Accept-Encoding": "identity"}

    @classmethod
    async def connect(cls, kubeconfig: str | None = None, context: str | None = None) -> "Cluster":
        return cls(await Login.find(kubeconfig, context))

    @property
    def tls(self) -> ssl.SSLContext:
        return self.login.server.trust.context

    @property
    def proxy(self) -> str | None:
        proxy = self.login.server.proxy(URL(self._server))
        return str(proxy.url) if proxy else None

    async def close(self) -> None:
        await self._connection.close()
        self.login.close()

    def acting_as(self, user: str) -> "Cluster":
        """The same connections, with that user's rights in place of any `as` in the kubeconfig. "" keeps our own."""
        if not user:
            return self
        other = copy.copy(self)
        other._headers = {**self._headers, "Impersonate-User": user}
        return other

    def for_a_bundle(self) -> "Cluster":
        """The same connections, with a share of the requests that is its own."""
        other = copy.copy(self)
        other._requests = self._requests.for_a_bundle()
        return other

    async def get(self, path: str, *, accept: str = JSON) -> Object | None:
        try:
            return await self.request("GET", path, accept=accept)
        except ApiError as error:
            if error.code == 404:
                return None
            raise

    async def get_all(self, paths: Sequence[str]) -> dict[str, Object | None]:
        """A few at a time, so that a large bundle is quick, and still leaves most requests to the others."""
        found: list[Object | None] = []
        for start in range(0, len(paths), _AT_ONCE):
            found += await asyncio.gather(*map(self.get, paths[start : start + _AT_ONCE]))
        return dict(zip(paths, found, strict=True))

    async def items(self, path: str, *, accept: str = JSON, **query: str) -> list[Object]:
        return items_of(await self.request("GET", path, query=query, accept=accept), path)

    async def pages(self, path: str) -> AsyncIterator[Object]:
        """For a list that is too large to hold at once."""
        token = ""
        while True:
            page = await self.request("GET", path, query={"limit": "100", "continue": token})
            for item in items_of(page, path):
                yield item
            if not (token := page["metadata"].get("continue")):
                return

    async def delete(self, path: str, uid: str, *, foreground: bool = False) -> None:
        """Delete the object that we looked at, and not a newer one of its name."""
        try:
            await self.request(
                "DELETE",
                path,
                {"preconditions": {"uid": uid}, "propagationPolicy": "Foreground" if foreground else "Background"},
            )
        except ApiError as error:
            if error.code not in (404, 409):
                raise

    async def patch(self, path: str, patch: Object) -> None:
        await self.request("PATCH", path, patch, content_type=MERGE_PATCH, accept=METADATA)

    async def apply(self, path: str, body: Object, *, dry_run: bool = False) -> Object:
        """Server-side, under Helm's name, so that Helm's next change finds no second owner of the fields."""
        query = {"fieldManager": HELM_MANAGER, "force": "true", **({"dryRun": "All"} if dry_run else {})}
        return await self.request("PATCH", path, kubeyaml.as_json(body).encode(), query=query, content_type=APPLY_PATCH)

    async def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, str] | None = None,
        content_type: str = JSON,
        accept: str = JSON,
        timeout: float = REQUEST_TIMEOUT,
    ) -> Object:
        headers = {"Content-Type": content_type, "Accept": accept}
        patience = min(timeout, PATIENCE)
        async with self._requests.place(), self.open(method, path, query, headers, body, timeout, patience) as response:
            return await read_object(response)

    async def read_now(
        self, path: str, query: Mapping[str, str] | None = None, accept: str = JSON, timeout: float = REQUEST_TIMEOUT
    ) -> Object:
        """Outside every share, so that it neither waits for others nor holds them up. The caller bounds these."""
        async with self.open("GET", path, query, {"Accept": accept}, timeout=timeout) as response:
            return await read_object(response)

    @asynccontextmanager
    async def open(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None,
        headers: Mapping[str, str],
        body: object = None,
        timeout: float = REQUEST_TIMEOUT,
        patience: float = 0,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """A successful response whose body is still to be read."""
        url = URL(self._server + path + (f"?{urlencode(query)}" if query else ""))
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        async with self._send(method, url, headers, data, timeout, patience) as response:
            if response.status >= 400:
                raise await refusal_in(response)
            yield response

    def relay(
        self, method: str, target: str, headers: Mapping[str, str], body: bytes
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        """The response to another program's request, whatever its status. `target` is already encoded."""
        return self._send(method, URL(self._server + target, encoded=True), headers, body or None, None, PATIENCE)

    @asynccontextmanager
    async def _send(
        self,
        method: str,
        url: URL,
        headers: Mapping[str, str],
        body: bytes | None,
        timeout: float | None,
        patience: float,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        def check_lease() -> None:
            if method != "GET" and not self.may_write():
                raise ApiError(0, "This controller does not hold its Lease")

        limit = aiohttp.ClientTimeout(total=timeout, sock_connect=10)
        request = Request(method, url, {**self._headers, **headers}, body, limit, patience, check_lease)
        try:
            async with self._connection.send(request) as response:
                yield response
        except RequestError as error:
            message = str(error).replace(SILENCE, f"{_extension(url) or 'it'} did not answer in time")
            raise ApiError(error.status, redaction.everywhere(message), error.retry_after) from error


async def read_object(response: aiohttp.ClientResponse) -> Object:
    with suppress(ValueError):
        if isinstance(answer := _parsed(await response.read(), response.url.path), dict) and answer:
            return answer
    raise garbled_answer(response.url.path)


def _parsed(body: bytes, path: str) -> object:
    with suppress(RecursionError):
        return json.loads(body)
    answer = deep_json.loads(body)
    # These are only ever patched, so nothing is lost by reading a part of them.
    if isinstance(answer, dict) and str(answer.get("kind")).startswith(("BundleDeployment", "PartialObjectMetadata")):
        return answer
    raise ProvisionerError(f"{path} is nested too deeply to be read; flatten that object.")


def items_of(listing: Object, path: str) -> list[Object]:
    """An answer that is no list must not pass for an empty one."""
    if "items" not in listing:
        raise garbled_answer(path)
    return list(listing["items"] or [])


def garbled_answer(path: str) -> ApiError:
    return ApiError(0, f"The answer to {path} is not the API server's; check what stands before it")


async def refusal_in(response: aiohttp.ClientResponse) -> ApiError:
    message = _message(await response.read()) or f"{response.status} {response.reason}"
    if response.status in (429, 502, 503, 504) and (group := _extension(response.url)):
        message = f"{group} is unavailable: {message}"  # The server says only "service unavailable".
    return ApiError(response.status, message, retry_after(response) or 0)


def _extension(url: URL) -> str:
    """The API group of the request, if a webhook or another server may stand behind it."""
    found = re.search(r"/apis/(([^/]+)/[^/]+)", url.path)
    return f"the API {found[1]}" if found and found[2] != GROUP and is_custom_group(found[2]) else ""


def _message(body: bytes) -> str:
    try:
        return str(json.loads(body)["message"])
    except (ValueError, KeyError, TypeError):
        return redaction.everywhere(keep_head(body.decode(errors="replace").strip(), 500))  # It may be a proxy's.
