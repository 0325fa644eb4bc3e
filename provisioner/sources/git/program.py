"""Runs git in an empty repository of its own, cut off from the settings of the controller's user."""

import asyncio
import os
import shutil
import signal
import ssl
import subprocess
import time
from collections.abc import AsyncIterator, Coroutine, Hashable, Mapping
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from provisioner import threads
from provisioner.api.errors import SourceError
from provisioner.processes import Guard
from provisioner.sources import workers
from provisioner.sources.context import Context
from provisioner.sources.download import SILENCE_TIMEOUT
from provisioner.sources.limits import MIB, Limits

MOST_AT_ONCE = 6
MOST_PER_SERVER = 3
MOST_PER_REPOSITORY = 3
_TURN = 1.0  # A fetch that takes longer goes on, but counts only for its repository, so that it holds up no other.

_INHERITED = {
    "PATH",  # Not the proxy variables, which curl reads by other rules than Go's.
    *("GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "GIT_PROXY_SSL_CAINFO", "SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE"),
}
# unpackLimit keeps what arrives as one pack, whose size is that of the download.
_CONFIG = """\
[core]
repositoryFormatVersion = 1
bare = true
hooksPath = /dev/null
bigFileThreshold = 16m
[fetch]
unpackLimit = 1
[pack]
threads = 1
[gc]
auto = 0
[maintenance]
auto = false
[http]
followRedirects = false
[include]
path = login
path = proxy
"""
_LOGS = ("stdout", "stderr", "packets", "headers")

# A semaphore lasts only while it is in use, so none is left bound to an event loop that has ended.
_slots: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()


class Failed(Exception):
    """git's own words, which may hold secrets."""


class Git:
    def __init__(self, program: str, folder: Path, limits: Limits, group: int) -> None:
        self.folder = folder
        self._program = program
        self._limits = limits
        self._group = group
        self._trust: dict[str, str] = {}

    async def write(self, files: Mapping[str, bytes]) -> None:
        def write() -> None:
            for name, content in files.items():
                (self.folder / name).parent.mkdir(exist_ok=True)
                (self.folder / name).touch(mode=0o600)
                (self.folder / name).write_bytes(content)

        await threads.run(write)

    async def trust(self, authorities: bytes) -> None:
        """Beside those that are trusted anyway. The variable is set because it wins over git's settings."""
        usual = self._environment().get("GIT_SSL_CAINFO") or ssl.get_default_verify_paths().cafile
        with suppress(OSError):
            authorities += b"\n" + await asyncio.to_thread(Path(usual).read_bytes) if usual else b""
        await self.write({"authorities": authorities + b"\n"})
        self._trust = {"GIT_SSL_CAINFO": str(self.folder.absolute() / "authorities")}

    async def drop_partial_packs(self) -> None:
        """They would count toward the download of the next try."""

        def drop() -> None:
            for path in self.folder.glob("objects/pack/tmp_*"):
                path.unlink(missing_ok=True)

        await threads.run(drop)

    async def use_sha256(self) -> None:
        await self.write({"config": f"{_CONFIG}[extensions]\nobjectFormat = sha256\n".encode()})

    async def run(self, *arguments: str) -> Path:
        """Return the file that holds the output, until the next command."""
        await self.write(dict.fromkeys(_LOGS, b""))
        with (self.folder / "stdout").open("wb") as stdout, (self.folder / "stderr").open("wb") as stderr:
            # Not asyncio's, whose start can be cancelled halfway. The process is polled in any case.
            process = self.start(*arguments, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
        try:
            await self._watch(process)
        except BaseException:
            self.kill()
            await asyncio.to_thread(process.wait)
            raise
        if process.returncode:
            raise Failed(await self.tail("stderr") or f"it exited with {process.returncode}")
        return self.folder / "stdout"

    def start(self, *arguments: str, **streams: Any) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [self._program, *arguments], cwd=self.folder, env=self._environment(), process_group=self._group, **streams
        )

    async def tail(self, log: str) -> str:
        def read() -> str:
            with (self.folder / log).open("rb") as file:
                if file.seek(max(0, file.seek(0, os.SEEK_END) - 65536)):
                    file.readline()  # Half of a secret would not be recognised.
                return file.read().decode(errors="replace")

        return await asyncio.to_thread(read)

    async def while_alive(self, work: Coroutine[Any, Any, str]) -> str:
        """Await work whose thread reads from git. A thread cannot be cancelled, but it ends when git does."""
        task = asyncio.create_task(work)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            self.kill()
            await asyncio.gather(task, return_exceptions=True)
            raise

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):  # macOS gives the latter for a group of zombies.
            os.killpg(self._group, signal.SIGKILL)

    async def _watch(self, process: subprocess.Popen[bytes]) -> None:
        """Hold every transport to the same limits, by what git writes: packs, progress and traces."""
        last, began = (0, 0), time.monotonic()
        changed = began
        while True:
            await asyncio.sleep(min(0.005 + (time.monotonic() - began) / 5, 0.25))  # A slow one is cheap to watch.
            ended = process.poll() is not None
            sizes = await asyncio.to_thread(self._sizes)
            self._limits.check_download(max(sizes))
            if ended:
                return
            if sizes != last:
                last, changed = sizes, time.monotonic()
            elif time.monotonic() - changed > SILENCE_TIMEOUT:
                raise SourceError(f"the server was silent for {SILENCE_TIMEOUT}s; check that it can be reached.")

    def _sizes(self) -> tuple[int, int]:
        objects = [path for path in self.folder.glob("objects/*/*") if "idx" not in path.name]
        return sum(map(_size, objects)), sum(_size(self.folder / log) for log in _LOGS)

    def _environment(self) -> dict[str, str]:
        inherited = {name: value for name, value in os.environ.items() if name.upper() in _INHERITED}
        # git does not read the variables that the other sources go by.
        for own, common in (("CAINFO", "SSL_CERT_FILE"), ("CAINFO", "CURL_CA_BUNDLE"), ("CAPATH", "SSL_CERT_DIR")):
            if inherited.get(common):
                inherited.setdefault(f"GIT_SSL_{own}", inherited[common])
        inherited |= self._trust
        if "GIT_SSL_CAINFO" in inherited:  # As in Go, the same authorities vouch for an https:// proxy.
            inherited.setdefault("GIT_PROXY_SSL_CAINFO", inherited["GIT_SSL_CAINFO"])
        folder = self.folder.absolute()
        return {
            **inherited,
            "HOME": str(folder),
            "TMPDIR": str(folder),
            "LC_ALL": "C",
            "GIT_DIR": ".",
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_ALLOW_PROTOCOL": "http:https:ssh:git",
            "GIT_SSH_COMMAND": "exec ssh -F ssh_config",
            "GIT_SSH_VARIANT": "ssh",
            "GIT_ALLOC_LIMIT": str(max(self._limits.download_bytes, 64 * MIB)),  # A small delta can claim any size.
            "GIT_TRACE_BARE": "1",
            "GIT_TRACE_PACKET": str(folder / "packets"),  # Makes the list of refs count as a download.
            "GIT_TRACE_CURL": str(folder / "headers"),  # The only place where git tells a redirect's target.
            "GIT_TRACE_CURL_NO_DATA": "1",
        }


@asynccontextmanager
async def _turn(server: Hashable) -> AsyncIterator[None]:
    with ExitStack() as held:
        for key, size in ((server, MOST_PER_SERVER), (None, MOST_AT_ONCE)):
            slots = _slots.setdefault(key, asyncio.Semaphore(size))
            await slots.acquire()
            held.callback(slots.release)
        timer = asyncio.get_running_loop().call_later(_TURN, held.close)
        held.callback(timer.cancel)
        yield


@asynccontextmanager
async def session(context: Context, server: Hashable, path: str = "") -> AsyncIterator[Git]:
    program = require("git")
    async with _slots.setdefault((server, path), asyncio.Semaphore(MOST_PER_REPOSITORY)), _turn(server):
        with context.cache.scratch() as scratch:
            guard = Guard()  # One each, so that a fetch can be killed together with its children.
            git = Git(program, scratch, context.limits, guard.group)

            def clean() -> None:
                guard.close()
                shutil.rmtree(scratch, ignore_errors=True)

            try:
                empty = {"objects/.keep": b"", "refs/.keep": b"", "HEAD": b"ref: refs/heads/none\n"}
                await git.write({**empty, "config": _CONFIG.encode()})
                yield git
            finally:
                git.kill()
                await asyncio.shield(workers.start(clean))


def require(name: str) -> str:
    if not (path := shutil.which(name)):
        raise SourceError(f"the program {name} is not on the controller's PATH; install it where the controller runs.")
    return str(Path(path).absolute())


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:  # git has just renamed it.
        return 0
