"""kopf's watch of the BundleDeployments, which goes on to triggers.py.

kopf exits on an answer that it does not expect, and does not report what was deleted while it was away. So we see each
of its requests. At the first fault it is stopped and started anew, and its list is compared with what we knew.

`on.event` is the only handler in use. kopf's change handlers copy the spec into an annotation, and hold back a newer
spec while they run.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AsyncExitStack
from functools import partial
from typing import Any, NoReturn, cast

import aiohttp
import kopf

from provisioner import tasks
from provisioner.api import deep_json
from provisioner.api.names import COLLECTION, GROUP, PLURAL, VERSION, Object
from provisioner.cluster import watch, watch_health
from provisioner.cluster.client import JSON, REQUEST_TIMEOUT, ApiError, Cluster, read_object
from provisioner.cluster.watch_health import GRACE_SECONDS, SHORTEST_SECONDS, WatchHealth

_PAGE = 100
_NEEDED_GROUPS = (f"/apis/{GROUP}/{VERSION}", "/apis/apiextensions.k8s.io/")
_NEXT_REQUEST_SECONDS = 10.0  # If discovery lacks the kind, kopf asks for nothing more and waits for ever.


class BundleWatch:
    def __init__(self, cluster: Cluster, changed: Callable[[Object, bool], None]) -> None:
        """`changed` is given each BundleDeployment, and whether it is gone. One that is gone may have only a name."""
        self.health = WatchHealth(COLLECTION)
        self.listed = asyncio.Event()
        self._cluster = cluster
        self._changed = changed
        self._names: set[str] = set()

    async def run(self, reclaim_signals: Callable[[], None]) -> None:
        """kopf takes over SIGINT and SIGTERM each time that it starts."""
        while True:
            try:
                await _Attempt(self._cluster, self.health, self._report, self._keep_only).run(reclaim_signals)
            except Exception as error:
                pause = self.health.failed(error)
            await asyncio.sleep(pause)

    def _report(self, body: Object, gone: bool) -> None:
        (self._names.discard if gone else self._names.add)(body["metadata"]["name"])
        self._changed(body, gone)

    def _keep_only(self, names: set[str]) -> None:
        for name in self._names - names:
            self._report({"metadata": {"name": name}}, True)
        self.listed.set()


class _Attempt:
    """One life of kopf: discovery, one list, and then watches for as long as each of them ends in good order."""

    def __init__(
        self,
        cluster: Cluster,
        health: WatchHealth,
        report: Callable[[Object, bool], None],
        keep_only: Callable[[set[str]], None],
    ) -> None:
        self._cluster, self._health, self._report, self._keep_only = cluster, health, report, keep_only
        self._fault: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()
        self._deadline: asyncio.TimerHandle | None = None
        self._names: set[str] = set()
        self._under_way = 0
        self._last_watch: tuple[aiohttp.ClientResponse, float] | None = None
        self._open_watch = AsyncExitStack()

    async def run(self, reclaim_signals: Callable[[], None]) -> NoReturn:
        async with self._open_watch, aiohttp.ClientSession(middlewares=[self._intercept]) as session:
            running = await kopf.spawn_tasks(
                registry=self._registry(session), settings=_settings(), clusterwide=True, standalone=True
            )
            reclaim_signals()
            try:
                self._expect(_NEXT_REQUEST_SECONDS, ApiError(0, "the watch did not start"))
                await asyncio.wait([self._fault, *running], return_when=asyncio.FIRST_COMPLETED)
            finally:
                self._fail(_stream_fault(running))
                await tasks.end(*running)
        for task in running:
            if task.done() and not task.cancelled():
                task.exception()  # Otherwise asyncio would log it.
        raise self._fault.result()

    def _fail(self, error: BaseException) -> None:
        if self._deadline:
            self._deadline.cancel()
        if not self._fault.done():
            self._fault.set_result(error)

    def _expect(self, seconds: float, otherwise: ApiError) -> None:
        if self._deadline:
            self._deadline.cancel()
        if not self._fault.done():
            self._deadline = asyncio.get_running_loop().call_later(seconds, self._fail, otherwise)

    def _registry(self, session: aiohttp.ClientSession) -> kopf.OperatorRegistry:
        registry = kopf.OperatorRegistry()

        @kopf.on.login(registry=registry)
        async def login(**_: Any) -> kopf.AiohttpSession:
            return kopf.AiohttpSession(server="http://localhost", aiohttp_session=session)

        @kopf.on.event(GROUP, VERSION, PLURAL, registry=registry)
        async def bundle(event: Any, **_: Any) -> None:
            if event["type"]:  # Those of the list have none, and `_read_page` has reported them.
                self._report(event["object"], event["type"] == "DELETED")

        return registry

    async def _intercept(self, request: aiohttp.ClientRequest, _: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        """kopf connects to nothing itself. Our client sends its requests, with the same login as all others."""
        path, query = request.url.path, dict(request.url.query)
        self._expect(REQUEST_TIMEOUT, watch_health.went_silent(REQUEST_TIMEOUT))
        try:
            if not self._fault.done():
                return await (self._watch(query) if "watch" in query else self._read(path, query))
        except Exception as error:
            self._fail(error)
        raise asyncio.CancelledError  # kopf would log any other exception, or try again by itself.

    async def _read(self, path: str, query: dict[str, str]) -> aiohttp.ClientResponse:
        if self._last_watch:  # kopf lists again after a 410, while events of the old watch may still be in its queues.
            raise watch_health.expired()
        if path.startswith("/apis/") and not path.startswith(_NEEDED_GROUPS):
            path = "/api"  # kopf also looks into groups for its peering, which may be down. This answer has no kinds.
        self._under_way += 1
        async with self._cluster.open("GET", path, query, {"Accept": JSON}) as response:
            answer = await read_object(response)
        self._under_way -= 1
        if path == COLLECTION:
            self._read_page(answer)
            response.json = partial(_parsed_already, answer)  # type: ignore[method-assign]
        if not self._under_way:
            self._expect(_NEXT_REQUEST_SECONDS, ApiError(0, "the API server's discovery does not have this kind"))
        return response

    def _read_page(self, page: Object) -> None:
        watch.version_of(page)
        for body in page.get("items") or []:
            self._names.add(body["metadata"]["name"])
            self._report(body, False)
        if not page["metadata"].get("continue"):
            self._keep_only(self._names)

    async def _watch(self, query: dict[str, str]) -> aiohttp.ClientResponse:
        if self._last_watch:
            last, began = self._last_watch
            if not last.content.is_eof() or time.monotonic() < began + SHORTEST_SECONDS:
                raise watch_health.ended_early()
            self._health.held()
            await self._open_watch.aclose()
        seconds, began = self._health.next_seconds(), time.monotonic()
        query["timeoutSeconds"], patience = str(seconds), seconds + GRACE_SECONDS
        response = await self._open_watch.enter_async_context(
            self._cluster.open("GET", COLLECTION, query, {"Accept": JSON}, timeout=REQUEST_TIMEOUT + patience)
        )
        response.content = cast(aiohttp.StreamReader, _ShallowLines(response.content))
        self._last_watch = response, began
        self._health.opened()
        self._expect(patience, watch_health.went_silent(patience))
        return response


async def _parsed_already(answer: Object) -> Object:
    return answer


class _ShallowLines:
    """A watch's stream. kopf parses each line itself, and one bundle that is nested too deeply would end it."""

    def __init__(self, stream: aiohttp.StreamReader) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    async def iter_chunked(self, size: int) -> AsyncIterator[bytes]:
        rest = b""
        async for chunk in self._stream.iter_chunked(size):
            *lines, rest = (rest + chunk).split(b"\n")
            for line in lines:
                yield deep_json.shallow(line) + b"\n"
        yield rest


def _stream_fault(running: Iterable[asyncio.Task[Any]]) -> ApiError:
    """Why kopf has ended by itself. It reads the stream, so only it sees an error or a damaged line there."""
    for task in running:
        if task.done() and not task.cancelled() and type(error := task.exception()).__name__ == "WatchingError":
            return ApiError(0, str(error))
    return watch_health.garbled()


class _NoDiffs(kopf.DiffBaseStorage):
    """kopf copies each object that it sees, for change handlers that we do not have. That was a tenth of our CPU."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.persistence.diffbase_storage = _NoDiffs()
    settings.scanning.disabled = True
    settings.process.ultimate_exiting_timeout = None
    settings.queueing.idle_timeout = 0.5
    settings.watching.chunk_size = _PAGE
    return settings
