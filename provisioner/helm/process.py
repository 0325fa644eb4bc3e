"""A running Helm: reading its log, and stopping it so that it can still record its failure."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress

from provisioner.helm.output import LONGEST_TEXT

STOP_GRACE = 10.0

LineListener = Callable[[str], Awaitable[None]]


async def follow(process: asyncio.subprocess.Process, on_line: LineListener) -> bytes:
    """Pass each line of its standard error on, and return its standard output. A cancellation stops the process."""
    finished = asyncio.create_task(_collect(process, on_line))
    try:
        return await asyncio.shield(finished)
    except BaseException:
        await _stop(process, finished)
        raise


async def _collect(process: asyncio.subprocess.Process, on_line: LineListener) -> bytes:
    assert process.stderr
    stdout = asyncio.create_task(process.stdout.read()) if process.stdout else None
    async for line in _lines(process.stderr):
        await on_line(line)
    await process.wait()
    return await stdout if stdout else b""


async def _lines(stream: asyncio.StreamReader) -> AsyncIterator[str]:
    """A line is cut only past the length at which `Output` drops it. A cut could hide a secret from the redactor."""
    rest = b""
    while chunk := await stream.read(1 << 16):
        *lines, rest = (rest + chunk).split(b"\n")
        rest = rest[: 4 * (LONGEST_TEXT + 1)]  # A character takes up to four bytes.
        for line in lines:
            yield line.decode(errors="replace")
    yield rest.decode(errors="replace")


async def _stop(process: asyncio.subprocess.Process, finished: asyncio.Task[bytes]) -> None:
    """On SIGTERM Helm records the release as failed, but only if its standard error is still being read."""
    try:
        with suppress(ProcessLookupError):
            process.terminate()
        await asyncio.wait([finished], timeout=STOP_GRACE)
    finally:
        finished.cancel()
        with suppress(ProcessLookupError):
            process.kill()
