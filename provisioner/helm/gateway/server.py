"""The loopback server. It is as powerful as the controller, so each action gets a secret address of its own."""

import asyncio
import logging
import re
import secrets
import socket
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from aiohttp import ClientResponse, web

from provisioner import tasks
from provisioner.cluster import watch_health
from provisioner.cluster.client import ApiError, Cluster
from provisioner.helm.gateway.messages import Answer, Interceptor, Request

_PARALLEL_REQUESTS = 16  # For one action. Helm sends all the objects of a kind at once.
_WATCH = re.compile(r"[?&]watch=(?:true|1)(?:&|$)")
# Nothing else is passed on, so a caller cannot choose its own credentials or impersonation.
_REQUEST_HEADERS = ("Accept", "Content-Type", "User-Agent")
_ANSWER_HEADERS = ("Warning", "Retry-After", "ETag")
# For how many seconds an answer is given from memory. /apis changes with every CRD, so each action checks its ETag.
_REMEMBERED = {"/version": 5.0, "/api": 5.0, "/apis": 0.0}


@dataclass(frozen=True)
class Address:
    origin: str
    secret: str = field(repr=False)

    @property
    def url(self) -> str:
        return f"{self.origin}/{self.secret}"

    def hide(self, text: str, server: str) -> str:
        """The text as Helm would have written it, had it spoken to the API server itself."""
        text = text.replace(self.url, server.rstrip("/")).replace(self.secret, "")
        return text.replace(self.origin.removeprefix("http://"), "the gateway")


@dataclass
class _Session:
    cluster: Cluster
    intercept: Interceptor
    first_asked_at: float = 0.0
    has_written: bool = False
    turns: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_PARALLEL_REQUESTS))
    handlers: set[asyncio.Task[Any]] = field(default_factory=set)


class Gateway:
    """For one cluster."""

    def __init__(self, origin: str) -> None:
        self._origin = origin
        self._sessions: dict[str, _Session] = {}
        self._discovery: dict[tuple[str, str], tuple[float, Answer]] = {}

    @classmethod
    @asynccontextmanager
    async def serve(cls) -> AsyncIterator["Gateway"]:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            gateway = cls(f"http://127.0.0.1:{listener.getsockname()[1]}")
            silent = logging.Logger(__name__, logging.CRITICAL)  # aiohttp's errors would quote the address.
            server = web.Server(gateway._handle, handler_cancellation=True, access_log=None, logger=silent)
            runner = web.ServerRunner(server, shutdown_timeout=1)
            await runner.setup()
            try:
                await web.SockSite(runner, listener, backlog=socket.SOMAXCONN).start()
                yield gateway
            finally:
                await runner.cleanup()

    @asynccontextmanager
    async def open(self, cluster: Cluster, intercept: Interceptor) -> AsyncIterator[Address]:
        """An address whose requests are made with the rights of `cluster`. Leaving ends those that are under way."""
        address = Address(self._origin, secrets.token_hex(24))
        session = self._sessions[address.secret] = _Session(cluster, intercept)
        try:
            yield address
        finally:
            del self._sessions[address.secret]
            await tasks.end(*session.handlers)

    async def _handle(self, incoming: web.BaseRequest) -> web.StreamResponse:
        secret, _, rest = incoming.raw_path.removeprefix("/").partition("/")
        session, handler = self._sessions.get(secret), asyncio.current_task()
        if session is None or handler is None:
            return _response(Answer.failure(403, "This address is not in use"))
        session.handlers.add(handler)
        try:
            headers = {name: incoming.headers[name] for name in _REQUEST_HEADERS if name in incoming.headers}
            body = await incoming.content.read() if incoming.body_exists else b""
            request = Request(incoming.method, f"/{rest}", headers, body)
            if request.method == "GET" and _WATCH.search(rest):
                return await _stream(session.cluster, await _as_intercepted(session, request), incoming)
            if request.method == "GET" and request.path in _REMEMBERED:
                return _response(await self._discover(session, request))
            session.has_written |= request.method != "GET"
            async with session.turns:
                return _response(await session.intercept(request, lambda changed: forward(session.cluster, changed)))
        except ApiError as error:
            wait = (("Retry-After", f"{error.retry_after:.0f}"),) if error.retry_after else ()
            return _response(replace(Answer.failure(503, str(error)), headers=wait))
        finally:
            session.handlers.discard(handler)

    async def _discover(self, session: _Session, request: Request) -> Answer:
        key, now = (request.path, request.headers.get("Accept", "")), time.monotonic()
        read_at, known = self._discovery.get(key, (0.0, None))
        session.first_asked_at = session.first_asked_at or now
        # Helm asks again for every object. Until it has written something, one answer for its whole run will do.
        is_of_this_run = read_at >= session.first_asked_at and not session.has_written
        if known and (is_of_this_run or now < read_at + _REMEMBERED[request.path]):
            return known
        if known and (tag := dict(known.headers).get("ETag")):
            request = replace(request, headers={**request.headers, "If-None-Match": tag})
        answer = await forward(session.cluster, request)
        if known and answer.status == 304:
            answer = known
        if answer.status == 200:
            self._discovery[key] = now, answer
        return answer


async def forward(cluster: Cluster, request: Request) -> Answer:
    async with cluster.relay(request.method, request.target, request.headers, request.body) as response:
        body = await response.read()
        return Answer(response.status, response.headers.get("Content-Type", ""), body, _passed_on(response))


def _passed_on(response: ClientResponse) -> tuple[tuple[str, str], ...]:
    return tuple((name, value) for name in _ANSWER_HEADERS for value in response.headers.getall(name, ()))


async def _as_intercepted(session: _Session, watch: Request) -> Request:
    """An interceptor may change a watch, but does not see its answer, which has no end."""

    async def note(changed: Request) -> Answer:
        nonlocal watch
        watch = changed
        return Answer(204, "", b"")

    await session.intercept(watch, note)
    return watch


async def _stream(cluster: Cluster, request: Request, incoming: web.BaseRequest) -> web.StreamResponse:
    """A quiet watch and a dead connection look alike, so either is ended."""
    stream, patience = web.StreamResponse(), max(watch_health.WATCH_SECONDS)
    try:
        async with (
            asyncio.timeout(patience) as silence,
            cluster.relay(request.method, request.target, request.headers, b"") as response,
        ):
            stream.set_status(response.status)
            stream.headers["Content-Type"] = response.headers.get("Content-Type", "")
            stream.headers.extend(_passed_on(response))
            await stream.prepare(incoming)
            with suppress(ConnectionError):  # Helm hangs up when it has seen enough.
                async for chunk in response.content.iter_any():
                    silence.reschedule(None)
                    await stream.write(chunk)
                    silence.reschedule(asyncio.get_running_loop().time() + patience)
    except (ApiError, TimeoutError) as error:
        if not stream.prepared:  # Otherwise the watch just ends, and Helm starts another.
            raise (error if isinstance(error, ApiError) else watch_health.went_silent(patience)) from None
    return stream


def _response(answer: Answer) -> web.Response:
    headers = [("Content-Type", answer.content_type), ("Cache-Control", "no-store"), *answer.headers]
    return web.Response(status=answer.status, body=answer.body, headers=headers)
