"""Lines from a file, a pipe or a stream, as they arrive."""

import asyncio
import os
import stat
import sys
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

from provisioner.api.errors import ProvisionerError

POLL_SECONDS = 0.2
_CHUNK = 1 << 16


async def split_lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Whole lines of any length, however they arrive."""
    rest = b""
    async for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            yield line
    if rest:
        yield rest


def from_file(path: str, *, follow: bool) -> AsyncIterator[bytes]:
    return split_lines(_chunks(path, follow))


async def _chunks(path: str, follow: bool) -> AsyncIterator[bytes]:
    try:
        file = os.fdopen(os.dup(sys.stdin.fileno()), "rb", 0) if path == "-" else Path(path).open("rb", 0)  # noqa: SIM115
    except OSError as error:
        raise ProvisionerError(f"--file: cannot read {path}: {error.strerror}.") from error
    try:
        regular = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
        while True:
            if not regular:
                await _readable(file.fileno())
            if chunk := file.read(_CHUNK):
                yield chunk
                await asyncio.sleep(0)  # Lets Ctrl-C in.
                continue
            if not (follow and regular):
                return
            await asyncio.sleep(POLL_SECONDS)
            if os.fstat(file.fileno()).st_size < file.tell():
                file.seek(0)
            elif path != "-" and os.fstat(file.fileno()).st_size == file.tell():
                with suppress(OSError):  # Rotated, and the new file may not be there yet.
                    if not os.path.samestat(Path(path).stat(), os.fstat(file.fileno())):
                        file, old = Path(path).open("rb", 0), file  # noqa: SIM115
                        old.close()
    finally:
        file.close()


async def _readable(descriptor: int) -> None:
    """A blocking read of a pipe would ignore Ctrl-C."""
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    try:
        loop.add_reader(descriptor, ready.set)
    except OSError:  # /dev/null cannot be polled, and never blocks.
        return
    try:
        await ready.wait()
    finally:
        loop.remove_reader(descriptor)
