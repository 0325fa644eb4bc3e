"""A relay on loopback between the controller and the API server. It counts what passes, and can lose watch events."""

import asyncio
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

import aiohttp
import yaml
from aiohttp import web
from yarl import URL

from tests.support.waiting import eventually

_PASSED_ON = ("accept", "content-type", "impersonate-user", "user-agent")


@dataclass
class Exchange:
    method: str
    target: str
    size: int = 0  # Of the answer.
    sent: int = 0  # The size of the request's body.


class Meter:
    def __init__(self, sandbox, folder):
        self.exchanges = []  # All but the Lease's.
        self.loses = lambda event: False  # Given each line of each watch, as text.
        self._kubeconfig = folder / "metered.kubeconfig"
        self._config = yaml.safe_load(sandbox.controller_kubeconfig.read_text())
        self._server = self._config["clusters"][0]["cluster"]["server"]
        self._token = self._config["users"][0]["user"]["token"]
        self._tls = ssl.create_default_context(cafile=sandbox.state / "pki" / "ca.crt")
        self._last_heard = time.monotonic()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    @property
    def flags(self):
        """For the controller."""
        return (f"--kubeconfig={self._kubeconfig}",)

    def wait_for_quiet(self, seconds):
        self._last_heard = time.monotonic()
        eventually(lambda: time.monotonic() > self._last_heard + seconds, timeout=300)

    def take(self, quiet=0.5):
        """The exchanges since the last call, once there has been none for `quiet` seconds."""
        self.wait_for_quiet(quiet)
        taken, self.exchanges = self.exchanges, []
        return taken

    def __enter__(self):
        self._thread.start()
        port = asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        self._config["clusters"][0]["cluster"] = {"server": f"http://127.0.0.1:{port}"}
        self._kubeconfig.write_text(yaml.safe_dump(self._config))
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        connector = aiohttp.TCPConnector(limit=0, ssl=self._tls)
        self._session = aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout())
        application = web.Application(client_max_size=0)
        application.router.add_route("*", "/{path:.*}", self._relay)
        self._runner = web.AppRunner(application, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=4096).start()
        return self._runner.addresses[0][1]

    async def _stop(self):
        await self._runner.cleanup()
        await self._session.close()

    async def _relay(self, request):
        exchange, is_counted = Exchange(request.method, request.raw_path), "/leases" not in request.path
        is_watch = "watch" in request.query
        if is_counted:
            self.exchanges.append(exchange)
            self._last_heard = time.monotonic()
        headers = {name: value for name, value in request.headers.items() if name.lower() in _PASSED_ON}
        headers |= {"Authorization": f"Bearer {self._token}", "Accept-Encoding": "identity"}
        url, body = URL(self._server + request.raw_path, encoded=True), await request.read() or None
        exchange.sent = len(body or b"")
        async with self._session.request(request.method, url, data=body, headers=headers) as answer:
            kind = {"Content-Type": answer.headers.get("Content-Type", "text/plain")}
            if not is_watch:
                body = await answer.read()
                exchange.size = len(body)
                if is_counted:
                    self._last_heard = time.monotonic()
                return web.Response(status=answer.status, body=body, headers=kind)
            response = web.StreamResponse(status=answer.status, headers=kind)
            with suppress(ConnectionError):
                await response.prepare(request)
                rest = b""
                async for chunk in answer.content.iter_any():
                    *lines, rest = (rest + chunk).split(b"\n")
                    await response.write(b"".join(line + b"\n" for line in lines if not self.loses(line.decode())))
            return response
