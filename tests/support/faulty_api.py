"""A proxy on loopback in front of the real API server, which spoils the requests that a test chooses."""

import asyncio
import json
import ssl
import threading
from contextlib import suppress

import aiohttp
import yaml
from aiohttp import web
from yarl import URL

_PASSED_ON = ("accept", "authorization", "content-type", "impersonate-user")


def is_watch(request):
    return request.query.get("watch") == "true"


def failure(code, **fields):
    return {
        "kind": "Status",
        "apiVersion": "v1",
        "status": "Failure",
        "code": code,
        "message": f"fault {code}",
    } | fields


def status(code, **headers):
    async def answer(_):
        return web.json_response(failure(code), status=code, headers=headers)

    return answer


def body(content, *, reset=False):
    """A 200 with these bytes."""

    async def answer(request):
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        await response.prepare(request)
        await response.write(content)
        if reset:
            request.transport.abort()
        return response

    return answer


def error_event(code):
    return body(json.dumps({"type": "ERROR", "object": failure(code)}).encode() + b"\n")


async def no_answer(_):
    await asyncio.Future()


HTML = b"<html>\n<body>Please sign in</body>\n</html>\n"
ANSWERS = {
    **{f"status {code}": status(code) for code in (410, 404, 401, 403, 429, 500)},
    **{f"event {code}": error_event(code) for code in (410, 403, 500)},
    "html": body(HTML),
    "no event": body(b'[1]\n{"type": "MODIFIED", "object": null}\n'),
    "cut line": body(b'{"type": "MODIFIED", "object": {"meta'),
    "reset": body(b'{"type"', reset=True),
    "empty": body(b""),
}


class FaultyApi:
    def __init__(self, sandbox, folder):
        self.requests = []
        self._config = yaml.safe_load(sandbox.controller_kubeconfig.read_text())
        self._server = self._config["clusters"][0]["cluster"]["server"]
        self._pki = sandbox.state / "pki"
        self.kubeconfig = folder / "faulty-kubeconfig"
        self._fault = None
        self._watches = {}
        self._silenced = set()
        self._loop = asyncio.new_event_loop()

    def __enter__(self):
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{self._call(self._start())}"
        self.kubeconfig.write_text(yaml.safe_dump(self._config))
        return self

    def __exit__(self, *_):
        self._call(self._runner.cleanup())
        self._call(self._session.close())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def spoil(self, answer, when=is_watch, *, end_watches=True):
        """From now on `answer` answers the requests that `when` picks. Such watches as are open end in good order."""

        async def begin():
            self._fault = answer, when
            for request, upstream in self._watches.values():
                if end_watches and when(request):
                    upstream.close()

        self._call(begin())

    def mend(self):
        self._fault = None

    def silence(self):
        """As when a firewall forgets connections: those of the open watches carry nothing more, and new ones work."""

        async def begin():
            self._silenced |= {request.transport for request, _ in self._watches.values()}
            return len(self._watches)

        return self._call(begin())

    def open_watches(self):
        return [request.path for request, _ in list(self._watches.values())]

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(30)

    async def _start(self):
        trust = ssl.create_default_context(cafile=self._pki / "ca.crt")
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=trust), timeout=aiohttp.ClientTimeout()
        )
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(self._pki / "server.crt", self._pki / "server.key")
        self._runner = web.ServerRunner(web.Server(self._handle, handler_cancellation=True), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=tls).start()
        return self._runner.addresses[0][1]

    async def _handle(self, request):
        self.requests.append(request.rel_url)
        await self._hang_if_silenced(request)
        if (fault := self._fault) and fault[1](request):
            return await fault[0](request)
        headers = {name: value for name, value in request.headers.items() if name.lower() in _PASSED_ON}
        url, content = URL(self._server + request.raw_path, encoded=True), await request.content.read()
        async with self._session.request(request.method, url, headers=headers, data=content or None) as upstream:
            response = web.StreamResponse(status=upstream.status)
            response.headers["Content-Type"] = upstream.headers.get("Content-Type", "")
            await response.prepare(request)
            if is_watch(request):
                self._watches[id(request)] = request, upstream
            try:
                with suppress(aiohttp.ClientError, ConnectionError):
                    async for chunk in upstream.content.iter_any():
                        await self._hang_if_silenced(request)
                        await response.write(chunk)
            finally:
                self._watches.pop(id(request), None)
        await self._hang_if_silenced(request)
        return response

    async def _hang_if_silenced(self, request):
        if request.transport in self._silenced:
            await asyncio.Future()
