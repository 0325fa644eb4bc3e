"""Puts the controller together, and runs it until SIGTERM or SIGINT."""

import asyncio
import signal
import tempfile
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import structlog

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import COLLECTION
from provisioner.cluster.cel import Cel
from provisioner.cluster.client import METADATA_LIST, ApiError, Cluster
from provisioner.cluster.discovery import Discovery
from provisioner.controller import endpoints
from provisioner.controller.memory import Memory
from provisioner.controller.queue import Queue
from provisioner.controller.reconcile import Reconciler
from provisioner.controller.run import Tools
from provisioner.controller.triggers import Triggers
from provisioner.helm.command import Helm
from provisioner.helm.slots import Slots
from provisioner.sources.cache import Cache
from provisioner.sources.context import Context
from provisioner.sources.fetcher import Fetcher
from provisioner.sources.limits import Limits

log = structlog.get_logger()


@dataclass(frozen=True)
class Options:
    kubeconfig: str | None
    system_namespace: str
    helm: str | None
    concurrency: int
    listen: tuple[str, int] | None
    limits: Limits


async def run(options: Options) -> None:
    stop, watching = asyncio.Event(), asyncio.Event()
    _stop_on_signals(stop)
    async with AsyncExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bundle-provisioner-")))
        cluster = await Cluster.connect(options.kubeconfig)
        stack.push_async_callback(cluster.close)
        helm = await Helm.find(options.helm, scratch, cluster.login)
        stack.callback(helm.guard.close)
        if options.listen:
            await stack.enter_async_context(endpoints.serve(options.listen, watching.is_set))
        await _wait_for_crd(cluster, stop)
        if stop.is_set():
            return

        cache = Cache(scratch / "sources", options.limits)
        fetcher = Fetcher(Context(cluster, options.system_namespace, options.limits, cache))
        memories: dict[str, Memory] = {}
        queue = Queue(lambda name: reconciler.reconcile(name))
        triggers = Triggers(cluster, fetcher, memories, queue.add)
        slots, cel = Slots(options.concurrency), Cel()
        stack.push_async_callback(cel.close)
        tools = Tools(
            cluster,
            Discovery(cluster),
            fetcher,
            helm,
            slots,
            scratch,
            triggers.clues,
            triggers.neighbours.graph,
            cel,
            triggers.watch_installed,
            queue.add,
        )
        reconciler: Reconciler = Reconciler(tools, memories)
        stack.push_async_callback(triggers.close)
        stack.push_async_callback(queue.close)

        watchers = await triggers.start()
        _stop_on_signals(stop)  # Back from kopf.
        watching.set()
        log.info("Controller started", server=cluster.configuration.host, helm_version=helm.version)
        done, _ = await asyncio.wait([asyncio.create_task(stop.wait()), *watchers], return_when=asyncio.FIRST_COMPLETED)
        if not stop.is_set():
            task = done.pop()
            raise ProvisionerError(f"The watches ended: {'cancelled' if task.cancelled() else task.exception()}")
        log.info("Controller stopping")


def _stop_on_signals(stop: asyncio.Event) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)


async def _wait_for_crd(cluster: Cluster, stop: asyncio.Event) -> None:
    """The CRD and the controller are often applied together, so its absence is no reason to exit."""
    reported = ""
    while not stop.is_set():
        try:
            await cluster.items(COLLECTION, accept=METADATA_LIST, limit="1")
            return
        except ApiError as error:
            cause = str(error)
            if error.code == 404:
                cause = "The CRD is missing; run `provisioner manifests --crds-only | kubectl apply -f -`"
        if cause != reported:
            log.error("Waiting to list BundleDeployments", error=cause)
            reported = cause
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), 1)
