"""Leader election on a Lease. The client's own electors either crash or keep leading through a freeze."""

import asyncio
import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import structlog

from provisioner.api.names import Object
from provisioner.cluster.client import ApiError, Cluster, garbled_answer

log = structlog.get_logger()

DURATION = 15  # Others wait this long after the last renewal that they saw.
WORK_FOR = 10.0  # The leader works this long after it began its last renewal.
RENEW_EVERY, TRY_EVERY = 2.0, 1.0


class Lease:
    def __init__(self, cluster: Cluster, namespace: str, name: str, extend: Callable[[float], None]) -> None:
        """`extend` is told until when, on the monotonic clock, this process may work."""
        self._cluster, self._name, self._extend = cluster, name, extend
        self._collection = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        self._identity = os.environ.get("POD_NAME") or f"{_process_space()}{os.getpid()}"
        self._held: Object | None = None
        self._until = 0.0
        self._seen = ("", 0.0)  # A resourceVersion and when, so that clocks need not agree.
        self._said = ""
        self._failure: str | None = None

    @property
    def problem(self) -> str | None:
        """Why we can neither lead nor stand by."""
        return self._failure if time.monotonic() > self._until else None

    async def acquire(self) -> None:
        while not await self._attempt():
            await asyncio.sleep(TRY_EVERY)

    async def keep(self) -> None:
        """Return when the right to work has run out."""
        while (remaining := self._until - time.monotonic()) > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(remaining):
                    await asyncio.sleep(RENEW_EVERY if self._held else TRY_EVERY)
                    if time.monotonic() < self._until:  # Not so after a freeze, when our Helm is already dead.
                        await self._attempt()

    async def release(self) -> None:
        """Only once our work has stopped."""
        self._extend(0)
        with suppress(ApiError, TimeoutError):
            async with asyncio.timeout(RENEW_EVERY):
                if (
                    self._until
                    and (live := await self._read())
                    and live["spec"].get("holderIdentity") == self._identity
                ):
                    await self._cluster.request(
                        "PUT", self._path, {**live, "spec": live["spec"] | {"holderIdentity": ""}}
                    )

    @property
    def _path(self) -> str:
        return f"{self._collection}/{self._name}"

    async def _attempt(self) -> bool:
        began, held, self._held = time.monotonic(), self._held, None
        try:
            async with asyncio.timeout(WORK_FOR / 2):
                live = held or await self._read()
                if live and not self._is_free(live):
                    self._until, self._failure = 0, None
                    self._extend(0)
                    return self._say(f"Standing by: {live['spec']['holderIdentity']} holds the Lease {self._name}")
                self._held = self._checked(await self._write(live))
        except (ApiError, TimeoutError) as error:
            failure = f"Cannot take or renew the Lease {self._name}: {str(error) or 'timed out'}"
            self._failure = None if isinstance(error, ApiError) and error.code == 409 else failure  # Another was first.
            return self._say(failure)
        self._until, self._said, self._failure = began + WORK_FOR, "", None
        self._extend(self._until)
        return True

    async def _read(self) -> Object | None:
        live = await self._cluster.get(self._path)
        return live and self._checked(live)

    def _checked(self, answer: Object) -> Object:
        """Only the API server's own answer gives the right to work."""
        if answer.get("kind") != "Lease":
            raise garbled_answer(self._path)
        return {"spec": {}, **answer}

    def _is_free(self, live: Object) -> bool:
        holder, version = live["spec"].get("holderIdentity"), live["metadata"]["resourceVersion"]
        if self._seen[0] != version:
            self._seen = version, time.monotonic()
        expired = time.monotonic() - self._seen[1] > live["spec"].get("leaseDurationSeconds", DURATION)
        return not holder or holder == self._identity or expired or _has_ended(holder)

    async def _write(self, live: Object | None) -> Object:
        now, before = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"), live["spec"] if live else {}
        spec = before | {"holderIdentity": self._identity, "leaseDurationSeconds": DURATION, "renewTime": now}
        if before.get("holderIdentity") != self._identity:
            spec |= {"acquireTime": now, "leaseTransitions": before.get("leaseTransitions", -1) + 1}
        if live:
            return await self._cluster.request("PUT", self._path, {**live, "spec": spec})
        return await self._cluster.request("POST", self._collection, {"metadata": {"name": self._name}, "spec": spec})

    def _say(self, text: str) -> bool:
        if text != self._said:
            (log.info if text.startswith("Standing by") else log.warning)(text)
        self._said = text
        return False


def _process_space() -> str:
    """The same for processes that can see each other's ids."""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
        return f"{socket.gethostname()}_{boot}-{Path('/proc/self/ns/pid').stat().st_ino}_"
    return f"{socket.gethostname()}_{os.urandom(4).hex()}_"


def _has_ended(holder: str) -> bool:
    """After a crash on this same machine there is no need to wait."""
    space, _, pid = holder.rpartition("_")
    return f"{space}_" == _process_space() and pid.isdigit() and not Path(f"/proc/{pid}").exists()
