"""The NRI plugin: pins each container as it is created, and moves the others when the shared pool changes."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from contextlib import aclosing, suppress
from pathlib import Path

import structlog
from google.protobuf.message import DecodeError, Message

from driver import cdi, metrics
from driver.base import DriverError
from driver.claims import Claims
from driver.nri import ttrpc
from driver.nri.containers import Containers
from driver.protos import nri_pb2 as pb
from driver.readiness import Readiness

log = structlog.get_logger()

CREATE, POST_START, UPDATE, STOP, REMOVE = 4, 7, 8, 10, 11
_UNIMPLEMENTED = 12
RECONNECT_SECONDS = 0.25
HANDSHAKE_SECONDS = 30.0
LOOKUP_SECONDS = 1.0  # The runtime drops a plugin that takes two.
_LOST = (OSError, EOFError, DecodeError, DriverError)

Handler = Callable[[str, bytes], Awaitable[Message | None]]


class NriPlugin:
    def __init__(self, socket: Path, claims: Claims, readiness: Readiness) -> None:
        self.connected = asyncio.Event()
        self._socket = socket
        self._claims = claims
        self._readiness = readiness
        self._containers = Containers(claims.cpus_for, claims.memory_for)
        claims.running = self._containers.running
        self._changed = asyncio.Event()
        self._snapshot = pb.SynchronizeRequest()
        claims.listeners.append(self._changed.set)

    async def run(self) -> None:
        while True:
            self._snapshot.Clear()
            try:
                async with aclosing(_serve(self._socket, "dra-cpu", self._handle)) as replies:
                    async for _ in replies:
                        self.connected.set()
                        self._readiness.ok("nri")
            except _LOST as error:
                self.connected.clear()
                cause = "it closed the connection" if isinstance(error, EOFError) else str(error) or "it did not answer"
                self._readiness.failed(
                    "nri",
                    f"cannot use NRI at {self._socket} ({cause}), so no container can be pinned; "
                    "the runtime must be running, with NRI enabled (containerd 1.7 or later)",
                )
            await asyncio.sleep(RECONNECT_SECONDS)

    async def push_changes(self) -> None:
        """Move running containers when no event gives us a reply to do it in, as after Unprepare.

        An update that the runtime did not ask for can deadlock it. So a second plugin connects for a moment,
        and the updates go in its answer to Synchronize, while the first goes on pinning.
        """
        while await self._changed.wait():
            self._changed.clear()
            await self.connected.wait()
            if not self._containers.any_misplaced():
                continue
            try:
                async with aclosing(_serve(self._socket, "dra-cpu-update", self._handle_update)) as replies:
                    await anext(replies)
                    with suppress(TimeoutError):  # Hanging up at once could lose the runtime our answer.
                        async with asyncio.timeout(0.1):
                            await anext(replies)
            except _LOST as error:
                log.warning("Cannot move containers yet; retrying", error=repr(error))
                self._changed.set()
                await asyncio.sleep(1)

    async def _handle(self, method: str, payload: bytes) -> Message | None:
        containers = self._containers
        if method == "Configure":
            return _subscription(CREATE, POST_START, UPDATE, STOP, REMOVE)
        if method == "Synchronize":
            return await self._synchronize(pb.SynchronizeRequest.FromString(payload))
        if method == "CreateContainer":
            return await self._create(pb.ContainerRequest.FromString(payload))
        if method in ("UpdateContainer", "StopContainer"):
            note = containers.forget if method == "StopContainer" else containers.doubt
            note(pb.ContainerRequest.FromString(payload).container.id)
            containers.add_updates(response := pb.UpdateResponse())
            return response
        if method == "StateChange":
            change = pb.StateChange.FromString(payload)
            if change.event == REMOVE:
                containers.forget(change.container.id)
            elif change.event == POST_START:
                containers.start(change.container.id)
                self._changed.set()
        # Newer runtimes try a method of its own for each event first, and fall back to StateChange.
        return pb.UpdateResponse() if method in ("StateChange", "Shutdown") else None

    async def _handle_update(self, method: str, payload: bytes) -> Message | None:
        if method == "Configure":
            return _subscription(REMOVE)  # To NRI, no events means all of them.
        if method != "Synchronize":
            return pb.UpdateResponse()
        response = pb.SynchronizeResponse(more=pb.SynchronizeRequest.FromString(payload).more)
        if not response.more:
            self._containers.add_updates(response)
        return response

    async def _synchronize(self, part: pb.SynchronizeRequest) -> pb.SynchronizeResponse:
        self._snapshot.MergeFrom(part)
        response = pb.SynchronizeResponse(more=part.more)
        if not part.more:
            self._containers.replace(self._snapshot.pods, self._snapshot.containers)
            self._snapshot = pb.SynchronizeRequest()
            await self._claims.witness()
            await self._admit(self._containers.hints())
            self._containers.doubt_bound_memory()
            self._containers.add_updates(response)
            log.info("Synchronized with the runtime", moved=len(response.update))
        return response

    async def _create(self, request: pb.ContainerRequest) -> pb.CreateResponse:
        if hints := cdi.hinted_claims(request.container.env):
            await self._admit([(request.pod.uid, hints)])
        response = pb.CreateResponse()
        response.adjust.linux.resources.cpu.cpus = self._containers.create(request.pod, request.container)
        if hints:
            response.adjust.linux.resources.cpu.mems = self._claims.memory_for(request.pod.uid, hints)
        self._containers.add_updates(response, but=request.container.id)
        return response

    async def _admit(self, hints: Iterable[tuple[str, frozenset[str]]]) -> None:
        """If the API server is slow, a lookup goes on in the background and the container is moved afterwards."""

        async def look_up(pod: str, uids: frozenset[str]) -> None:
            try:
                await self._claims.admit(uids)
            except DriverError as error:
                log.warning("Cannot check a pod's claims; it gets the shared CPUs", pod=pod, error=str(error))

        doubtful = [look_up(pod, uids) for pod, uids in hints if self._claims.needs_admission(pod, uids)]
        if doubtful:
            await asyncio.wait([asyncio.gather(*doubtful)], timeout=LOOKUP_SECONDS)


def _subscription(*events: int) -> pb.ConfigureResponse:
    return pb.ConfigureResponse(events=sum(1 << (event - 1) for event in events))


async def _serve(socket: Path, name: str, handle: Handler) -> AsyncGenerator[None, None]:
    """Register, and answer the runtime until the connection is lost. Yields each time it has synchronized."""
    channel = ttrpc.Channel(*await asyncio.open_unix_connection(socket))
    patience: float | None = HANDSHAKE_SECONDS
    try:
        registration = pb.Registration(plugin_name=name, plugin_idx="50").SerializeToString()
        call = pb.Request(service="nri.pkg.api.v1alpha1.Runtime", method="RegisterPlugin", payload=registration)
        channel.send(ttrpc.Message(ttrpc.RUNTIME_CONNECTION, 1, ttrpc.REQUEST, call.SerializeToString()))
        while True:
            async with asyncio.timeout(patience):
                message = await channel.receive()
            if message.kind == ttrpc.RESPONSE:
                if (status := pb.Response.FromString(message.data).status).code:
                    raise DriverError(f"the runtime refused the plugin: {status.message}")
                continue
            request = pb.Request.FromString(message.data)
            with metrics.NRI_SECONDS.labels(request.method).time():
                reply = await handle(request.method, request.payload)
                if reply is None:
                    response = pb.Response(status=pb.Status(code=_UNIMPLEMENTED, message=request.method))
                else:
                    response = pb.Response(status=pb.Status(), payload=reply.SerializeToString())
                channel.send(
                    ttrpc.Message(message.connection, message.stream, ttrpc.RESPONSE, response.SerializeToString())
                )
            if isinstance(reply, pb.SynchronizeResponse) and not reply.more:
                patience = None
                yield
    finally:
        channel.close()
