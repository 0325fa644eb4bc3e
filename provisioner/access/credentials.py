"""What we show to an API server, and when it is renewed."""

import asyncio
import base64
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path

from provisioner.access.errors import AccessError

REREAD_AFTER = 1.0
LONGEST_PAUSE = 10.0


@dataclass(frozen=True, eq=False)
class Credential:
    authorization: str = field(default="", repr=False)
    certificate: bytes = b""
    key: bytes = field(default=b"", repr=False)
    lifetime: float = math.inf  # In seconds from now.

    def __post_init__(self) -> None:
        if not self.authorization.isprintable():
            raise AccessError("the token has a line break or a control character in it")


Source = Callable[[], Awaitable[Credential]]


class Credentials:
    """Keeps a source's credential until it expires or is refused. All who need a new one share one call."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._renewal: asyncio.Task[Credential] | None = None
        self._expires_at = 0.0  # On the wall clock, because the monotonic one stops while a laptop sleeps.
        self._is_refused = False
        self._pause = 0.0
        self._paused_until = 0.0

    async def current(self) -> Credential:
        if self._renewal is None or self._is_due(self._renewal):
            self._renewal = asyncio.create_task(self._renew())
            self._renewal.add_done_callback(lambda task: task.cancelled() or task.exception())
        if not self._renewal.done():
            await asyncio.wait([renewal := self._renewal])  # It goes on if this caller gives up.
            return renewal.result()
        if isinstance(failure := self._renewal.exception(), AccessError):
            raise AccessError(str(failure))  # Raising the same one again would add to its traceback without end.
        return self._renewal.result()

    def refused(self, credential: Credential) -> None:
        if self._is_latest(credential) and not self._is_refused:
            self._is_refused = True
            self._slow_down()

    def accepted(self, credential: Credential) -> None:
        if self._is_latest(credential):
            self._is_refused, self._pause, self._paused_until = False, 0.0, 0.0

    def close(self) -> None:
        if self._renewal:
            self._renewal.cancel()

    def _is_latest(self, credential: Credential) -> bool:
        task = self._renewal
        return bool(task and task.done() and not (task.cancelled() or task.exception()) and task.result() is credential)

    def _is_due(self, renewal: asyncio.Task[Credential]) -> bool:
        if not renewal.done() or renewal.cancelled():
            return renewal.cancelled()
        may_try_again = time.monotonic() >= self._paused_until
        if renewal.exception():
            return may_try_again
        return time.time() >= self._expires_at or (self._is_refused and may_try_again)

    async def _renew(self) -> Credential:
        self._is_refused = False
        try:
            credential = await self._source()
        except AccessError:
            self._pause = self._pause or 1.0
            self._slow_down()
            raise
        # One that has expired on arrival, by a clock that is off, must not mean a new one for every request.
        self._expires_at = time.time() + max(credential.lifetime, REREAD_AFTER)
        return credential

    def _slow_down(self) -> None:
        """The first refusal is answered at once. Further failures must not flood an identity provider."""
        self._paused_until = time.monotonic() + self._pause
        self._pause = min(self._pause * 2 or 1.0, LONGEST_PAUSE)


def basic(login: bytes) -> str:
    """The value of an Authorization header for `user:password`."""
    return f"Basic {base64.b64encode(login).decode()}"


def fixed(authorization: str) -> Source:
    async def give() -> Credential:
        return Credential(authorization)

    return give


def token_file(path: Path, fallback: str = "") -> Source:
    """The kubelet rotates a pod's token. While the file is missing or empty, the last token stays in use."""
    token = fallback

    async def reread() -> Credential:
        nonlocal token
        cause = "it is empty"
        try:
            token = path.read_text(errors="replace").strip() or token
        except OSError as error:
            cause = str(error.strerror).lower()
        if not token:
            raise AccessError(f"the tokenFile {path} cannot be used: {cause}")
        return Credential(f"Bearer {token}", lifetime=REREAD_AFTER)

    return reread
