"""The HTTP endpoints of `--listen`."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from provisioner.api.errors import ProvisionerError


@asynccontextmanager
async def serve(
    address: tuple[str, int], is_ready: Callable[[], bool], problems: Callable[[], Awaitable[list[str]]] | None = None
) -> AsyncIterator[None]:
    """/healthz only shows that the event loop runs. A restart would not end an outage of the API server."""

    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        causes = (await problems() if problems else []) or ([] if is_ready() else ["not watching yet"])
        return web.Response(status=503 if causes else 200, text="\n".join(causes or ["ok"]) + "\n")

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", metrics)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    host, port = address
    try:
        try:
            await web.TCPSite(runner, host or None, port).start()
        except OSError as error:
            raise ProvisionerError(f"--listen: cannot listen on {host}:{port}: {error.strerror}.") from error
        yield
    finally:
        await runner.cleanup()
