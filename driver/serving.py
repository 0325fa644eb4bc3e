"""What the driver's long-running commands share: an HTTP server, and a clean stop."""

import asyncio
import signal
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from driver.base import DriverError


def stop_on_signals() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


@asynccontextmanager
async def http(app: web.Application, listen: tuple[str, int], tls: ssl.SSLContext | None = None) -> AsyncIterator[None]:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=5)
    await runner.setup()
    try:
        await web.TCPSite(runner, listen[0] or None, listen[1], ssl_context=tls).start()
    except OSError as error:
        raise DriverError(f"--listen: cannot listen on port {listen[1]}: {error.strerror}.") from error
    try:
        yield
    finally:
        await runner.cleanup()
