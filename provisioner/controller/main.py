"""Puts the controller together, and runs it until SIGTERM or SIGINT."""

import asyncio
import gc
import signal
import tempfile
from asyncio import FIRST_COMPLETED
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import structlog
from prometheus_client import REGISTRY

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import COLLECTION
from provisioner.cluster.cel import Cel
from provisioner.cluster.client import METADATA_LIST, ApiError, Cluster
from provisioner.cluster.discovery import Discovery
from provisioner.cluster.lease import Lease
from provisioner.controller import endpoints, metrics
from provisioner.controller.memory import Memory
from provisioner.controller.queue import Queue
from provisioner.controller.reconcile import Reconciler
from provisioner.controller.run import Policy, Tools
from provisioner.controller.triggers import Triggers
from provisioner.helm.command import Helm
from provisioner.helm.slots import Slots
from provisioner.processes import TimedGuard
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
    leader_elect: bool
    shutdown_grace: float
    policy: Policy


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

        lease = None
        if options.leader_elect:
            guard = TimedGuard()
            stack.callback(guard.close)
            # On connections of its own, so that a busy controller cannot starve its renewals.
            stack.push_async_callback((own := Cluster(cluster.login)).close)
            lease = Lease(own, options.system_namespace, options.policy.shard.name, guard.extend)
            stack.push_async_callback(lease.release)
            helm, cluster.may_write = replace(helm, guard=guard), lambda: guard.is_open

        parts = _Parts(options, cluster, helm, scratch)
        stack.push_async_callback(parts.close)
        watchers = await parts.triggers.start()
        _stop_on_signals(stop)  # Back from kopf.
        gc.freeze()  # The imported modules are most of the heap, and never garbage.
        log.info("Controller started", server=cluster.configuration.host, helm_version=helm.version)
        leading = asyncio.create_task(parts.lead(lease, stop))
        stack.callback(leading.cancel)
        watching.set()
        done, _ = await asyncio.wait(
            [asyncio.create_task(stop.wait()), leading, *watchers], return_when=FIRST_COMPLETED
        )
        if not stop.is_set():
            task = done.pop()
            raise ProvisionerError(
                f"The watches or the Lease ended: {'cancelled' if task.cancelled() else task.exception()}"
            )

        log.info("Controller stopping; running actions may finish", grace_seconds=options.shutdown_grace)
        _stop_on_signals(again := asyncio.Event())
        draining = asyncio.create_task(parts.queue.pause(options.shutdown_grace))
        await asyncio.wait([draining, asyncio.create_task(again.wait())], return_when=FIRST_COMPLETED)
        draining.cancel()
        await asyncio.wait([draining])


class _Parts:
    def __init__(self, options: Options, cluster: Cluster, helm: Helm, scratch: Path) -> None:
        cache = Cache(scratch / "sources", options.limits)
        fetcher = Fetcher(Context(cluster, options.system_namespace, options.limits, cache))
        memories: dict[str, Memory] = {}
        self.queue = Queue(lambda name: self._reconciler.reconcile(name))
        self.triggers = Triggers(cluster, fetcher, memories, self.queue, options.policy.shard)
        self._cel, self._shard = Cel(), options.policy.shard.name
        tools = Tools(
            policy=options.policy,
            cluster=cluster,
            discovery=Discovery(cluster),
            fetcher=fetcher,
            helm=helm,
            slots=Slots(options.concurrency),
            scratch=scratch,
            queue=self.queue,
            clues=self.triggers.clues,
            installed=self.triggers.installed,
            graph=self.triggers.neighbours.graph,
            cel=self._cel,
        )
        self._reconciler: Reconciler = Reconciler(tools, memories)
        metrics.QUEUE_DEPTH.set_function(lambda: 0 if self.queue.paused else len(self.queue))
        metrics.LEADER.labels(self._shard).set_function(lambda: not self.queue.paused)
        REGISTRY.register(metrics.Readiness(lambda: [] if self.queue.paused else self.triggers.served()))

    async def lead(self, lease: Lease | None, stop: asyncio.Event) -> None:
        """Work whenever we hold the Lease. An outage of the API server pauses us, and needs no restart."""
        while lease:
            await lease.acquire()
            if not stop.is_set():
                log.info("Leading", lease=self._shard)
                self._resume()
            await lease.keep()
            log.warning("Lost the Lease, so stopped all work", lease=self._shard)
            await self.queue.pause()
            self._reconciler.forget_all()  # Another leader may change anything.
        self._resume()
        await asyncio.Future()

    async def close(self) -> None:
        await self.queue.pause()
        self._reconciler.forget_all()
        await asyncio.gather(self.triggers.close(), self._cel.close())

    def _resume(self) -> None:
        self.triggers.wake_all()
        self.queue.resume()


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
