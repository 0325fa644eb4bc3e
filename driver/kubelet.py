"""The kubelet's side: registration, Prepare and Unprepare, over gRPC."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

import grpc
import structlog

from driver import cdi, metrics, resource_api
from driver.base import DRIVER, DriverError
from driver.claims import Claims
from driver.protos import kubelet_pb2 as pb

log = structlog.get_logger()

LONGEST_SOCKET_PATH = 107


class KubeletPlugin:
    def __init__(
        self,
        root: Path,
        node: str,
        claims: Claims,
        require_pinning: Callable[[], Awaitable[None]],
        on_registration: Callable[[str | None], None],
    ) -> None:
        """`on_registration` is given the kubelet's error, if it has one."""
        self.sockets = (root / "plugins" / DRIVER / "dra.sock", root / "plugins_registry" / f"{DRIVER}-reg.sock")
        self._node = node
        self._claims = claims
        self._require_pinning = require_pinning
        self._on_registration = on_registration

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        dra = {
            "NodePrepareResources": _method(self._prepare, pb.ClaimsRequest),
            "NodeUnprepareResources": _method(self._unprepare, pb.ClaimsRequest),
        }
        registration = {
            "GetInfo": _method(self._get_info, pb.Empty),
            "NotifyRegistrationStatus": _method(self._notify, pb.RegistrationStatus),
        }
        services = {
            **dict.fromkeys(resource_api.KUBELET_SERVICES, dra),
            "pluginregistration.Registration": registration,
        }
        server = grpc.aio.server(
            handlers=[grpc.method_handlers_generic_handler(*service) for service in services.items()]
        )
        for path in self.sockets:
            if len(bytes(path)) > LONGEST_SOCKET_PATH:
                raise DriverError(
                    f"The socket path {path} is over {LONGEST_SOCKET_PATH} bytes; shorten kubeletRootDir."
                )
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            server.add_insecure_port(f"unix:{path}")
        await server.start()
        try:
            yield
        finally:
            await server.stop(grace=5)
            for path in self.sockets:
                path.unlink(missing_ok=True)

    async def _get_info(self, _: pb.Empty) -> pb.PluginInfo:
        versions = resource_api.KUBELET_VERSIONS
        return pb.PluginInfo(type="DRAPlugin", name=DRIVER, endpoint=str(self.sockets[0]), supported_versions=versions)

    async def _notify(self, status: pb.RegistrationStatus) -> pb.Empty:
        self._on_registration(None if status.plugin_registered else status.error)
        return pb.Empty()

    async def _prepare(self, request: pb.ClaimsRequest) -> pb.PrepareResponse:
        response = pb.PrepareResponse()
        for claim in request.claims:
            entry = response.claims.get_or_create(claim.uid)
            with _reporting("prepare", claim, entry):
                await self._require_pinning()
                for result in await self._claims.prepare(claim.namespace, claim.name, claim.uid):
                    entry.devices.add(
                        request_names=[result.request.partition("/")[0]],
                        pool_name=self._node,
                        device_name=result.device,
                        cdi_device_ids=[cdi.device_id(claim.uid)],
                        share_id=result.share_id,
                    )
        return response

    async def _unprepare(self, request: pb.ClaimsRequest) -> pb.UnprepareResponse:
        response = pb.UnprepareResponse()
        for claim in request.claims:
            with _reporting("unprepare", claim, response.claims.get_or_create(claim.uid)):
                await self._claims.unprepare(claim.uid)
        return response


@contextmanager
def _reporting(operation: str, claim: pb.Claim, entry: pb.Prepared | pb.Unprepared) -> Iterator[None]:
    """One claim's failure goes into its own entry, and the others go on."""
    name, began = f"{claim.namespace}/{claim.name}", time.perf_counter()
    try:
        yield
    except Exception as error:
        entry.error = f"claim {name}: {error}"
        log.warning(
            f"Cannot {operation} a claim", claim=name, error=str(error), exc_info=not isinstance(error, DriverError)
        )
    result, seconds = "error" if entry.error else "success", time.perf_counter() - began
    metrics.OPERATION_SECONDS.labels(operation).observe(seconds)
    metrics.OPERATIONS.labels(operation, result).inc()
    metrics.CLAIM_RESULTS[operation].labels(result).inc()
    if operation == "prepare":
        metrics.PREPARE_SECONDS.observe(seconds)


def _method(handler: Callable[[Any], Awaitable[Any]], request_type: Any) -> "grpc.RpcMethodHandler[Any, Any]":
    async def call(request: Any, _context: Any) -> Any:
        # If the kubelet hangs up, a write to the state file must still reach the books in memory.
        return await asyncio.shield(handler(request))

    return grpc.unary_unary_rpc_method_handler(call, request_type.FromString, lambda reply: reply.SerializeToString())
