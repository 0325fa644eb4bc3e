"""Puts the controller together, and runs it until SIGTERM or SIGINT."""

import asyncio
import gc
import resource
import signal
import tempfile
from asyncio import FIRST_COMPLETED
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import structlog
from prometheus_client import REGISTRY

from provisioner import tasks, threads
from provisioner.api.errors import ProvisionerError
from provisioner.api.redaction import Redactor
from provisioner.api.spec import Bundle
from provisioner.cluster import controller_pod
from provisioner.cluster.cel import Cel
from provisioner.cluster.client import Cluster
from provisioner.cluster.controller_pod import ControllerPod
from provisioner.cluster.discovery import Discovery
from provisioner.cluster.lease import Lease
from provisioner.controller import endpoints, metrics
from provisioner.controller.queue import Queue
from provisioner.controller.readiness import Readiness, access_problem
from provisioner.controller.reconcile import Reconciler
from provisioner.controller.tracked import Tracked
from provisioner.controller.triggers import Triggers
from provisioner.helm.command import Helm
from provisioner.helm.gateway.server import Gateway
from provisioner.helm.limits import MEMORY_MIB, MOST_HOOK_WAITS
from provisioner.helm.pool import HelmPool
from provisioner.helm.slots import Slots
from provisioner.helm.waiting_room import WaitingRoom
from provisioner.notify.notifier import Notifier
from provisioner.processes import TimedGuard
from provisioner.reconcile.checks.chart_rules import RuleState
from provisioner.reconcile.checks.drift import DriftState
from provisioner.reconcile.checks.gates import GateState
from provisioner.reconcile.checks.health import HealthState
from provisioner.reconcile.checks.rounds import Rounds
from provisioner.reconcile.checks.warnings import WarningState
from provisioner.reconcile.known_secrets import KnownSecrets
from provisioner.reconcile.order import OrderState
from provisioner.reconcile.policy import Policy
from provisioner.reconcile.release.approval import ApprovalState
from provisioner.reconcile.release.desired import Resolver
from provisioner.reconcile.release.execute import Executor
from provisioner.reconcile.release.values_watch import ValuesWatch
from provisioner.reconcile.retry import RetryState
from provisioner.reconcile.state import BundleState
from provisioner.sources.cache import Cache
from provisioner.sources.context import Context
from provisioner.sources.fetcher import Fetcher
from provisioner.sources.limits import Limits

if TYPE_CHECKING:
    from provisioner.fleet.hub import Hub

log = structlog.get_logger()

_LINE_PER_SLOT = 8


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
    max_waiting: int = MOST_HOOK_WAITS
    max_helm_memory_mib: int = MEMORY_MIB
    notify_secret: str | None = None
    fleet: bool = False
    clusterprofile_provider_file: str | None = None


async def run(options: Options) -> None:
    stop, watching = asyncio.Event(), asyncio.Event()
    _stop_on_signals(stop)
    _allow_many_connections()
    threads.share_fairly()
    async with AsyncExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bundle-provisioner-")))
        if not (cluster := await _connect(options.kubeconfig, stop)):
            return
        stack.push_async_callback(cluster.close)
        helm = replace(await Helm.find(options.helm, scratch, cluster.login), memory_mib=options.max_helm_memory_mib)
        stack.callback(helm.guard.close)
        stack.push_async_callback((readiness := Readiness(cluster)).close)
        if options.listen:
            await stack.enter_async_context(endpoints.serve(options.listen, watching.is_set, readiness.problems))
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

        gateway = await stack.enter_async_context(Gateway.serve())
        rooms = WaitingRoom(_LINE_PER_SLOT * options.concurrency), WaitingRoom(options.max_waiting)
        pool = HelmPool(helm, Slots(options.concurrency), *rooms, gateway)
        parts = _Parts(options, cluster, pool, scratch, await controller_pod.own(cluster))
        stack.push_async_callback(parts.close)
        again = asyncio.Event()
        watchers = await parts.triggers.start(lambda: _stop_on_signals(again if stop.is_set() else stop))
        if hub := _hub(options, parts.fetcher.context):
            watchers = [*watchers, serving := asyncio.create_task(hub.run())]
            stack.push_async_callback(tasks.end, serving)
        readiness.of_parts = lambda: [
            *parts.triggers.problems(),
            *([lease.problem] if lease and lease.problem else []),
            *(hub.problems() if hub else []),
        ]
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
        _stop_on_signals(again)
        draining = asyncio.create_task(parts.queue.pause(options.shutdown_grace))
        await asyncio.wait([draining, asyncio.create_task(again.wait())], return_when=FIRST_COMPLETED)
        await tasks.end(draining, patience=tasks.PATIENCE + 2)


class _Parts:
    def __init__(self, options: Options, cluster: Cluster, pool: HelmPool, scratch: Path, pod: ControllerPod) -> None:
        cache = Cache(scratch / "sources", options.limits)
        tracked: dict[str, Tracked] = {}
        self._cluster, self._pool, self._cel, self._shard = cluster, pool, Cel(), options.policy.shard.name
        self.fetcher = Fetcher(
            Context(cluster, options.system_namespace, options.limits, cache, image=pod.image, helm=pool.helm.path)
        )
        self._notifier = Notifier(cluster, options.system_namespace, options.notify_secret)
        policy = replace(options.policy, account=pod.account)
        self._reconciler = Reconciler(cluster, Discovery(cluster), policy, tracked, self._track, self._notifier)
        self.queue = Queue(self._reconciler.reconcile)
        self.triggers = Triggers(cluster, self.fetcher, tracked, self.queue, options.policy.shard)
        self.triggers.secret_changed = self._notifier.secret_changed
        rooms = pool.waiting_room, pool.hook_room
        metrics.QUEUE_DEPTH.set_function(lambda: 0 if self.queue.paused else len(self.queue) + sum(map(len, rooms)))
        metrics.HELM_WAITING.set_function(lambda: pool.hook_room.in_line)
        REGISTRY.register(metrics.Sources(tracked))
        REGISTRY.register(metrics.Troubles(tracked))
        metrics.LEADER.labels(self._shard).set_function(lambda: not self.queue.paused)
        REGISTRY.register(metrics.Readiness(lambda: [] if self.queue.paused else self.triggers.served()))

    async def lead(self, lease: Lease | None, stop: asyncio.Event) -> None:
        """Work whenever we hold the Lease. An outage of the API server pauses us, and needs no restart."""
        await self.triggers.listed()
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
        await asyncio.gather(self.triggers.close(), self._cel.close(), self._notifier.close())

    def _track(self, bundle: Bundle) -> Tracked:
        """Give each feature of a new bundle what it needs."""
        triggers, wake, secrets = self.triggers, partial(self.queue.add, bundle.name), KnownSecrets(Redactor())
        source, cel = Resolver(self.fetcher, secrets, wake), self._cel.for_a_bundle()
        executor = Executor(
            self._pool,
            triggers.clues,
            triggers.installed,
            wake,
            triggers.is_superseded,
            self._is_paused,
            triggers.neighbours.providers,
        )
        state = BundleState(
            source=source,
            values_watch=ValuesWatch(triggers.news, wake),
            executor=executor,
            order=OrderState(self._cluster, triggers.neighbours.graph),
            retry=RetryState(source.follower, executor),
            drift=DriftState(triggers.installed),
            health=HealthState(bundle.name, triggers.clues, triggers.installed, cel, wake),
            warnings=WarningState(bundle.name, triggers.news, triggers.clues, triggers.installed, wake),
            gates=GateState(cel, wake),
            rules=RuleState(cel, wake),
            rounds=(rounds := Rounds()),
            approval=ApprovalState(rounds),
        )
        return Tracked(bundle.uid, bundle.body["spec"]["installNamespace"], secrets, state)

    def _is_paused(self) -> bool:
        return self.queue.paused

    def _resume(self) -> None:
        self.triggers.wake_all()
        self.queue.resume()


def _hub(options: Options, context: Context) -> "Hub | None":
    if not options.fleet:
        return None
    from provisioner.fleet.hub import Hub, HubOptions  # Most controllers are no hub, and need not load one.
    from provisioner.fleet.inventory.logins import read_providers

    providers = read_providers(options.clusterprofile_provider_file)
    return Hub(context, HubOptions(providers, options.leader_elect, options.notify_secret))


def _allow_many_connections() -> None:
    """Helm opens a connection to the gateway for each object of a kind, and all at once."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _stop_on_signals(stop: asyncio.Event) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)


async def _connect(kubeconfig: str | None, stop: asyncio.Event) -> Cluster | None:
    """None if we are stopped first. An exec plugin may wait for minutes."""
    connecting, stopping = asyncio.create_task(Cluster.connect(kubeconfig)), asyncio.create_task(stop.wait())
    done, pending = await asyncio.wait([connecting, stopping], return_when=FIRST_COMPLETED)
    await tasks.end(*pending)
    return connecting.result() if connecting in done else None


async def _wait_for_crd(cluster: Cluster, stop: asyncio.Event) -> None:
    """The CRD and the controller are often applied together, so its absence is no reason to exit."""
    reported = ""
    while not stop.is_set() and (cause := await access_problem(cluster)):
        if cause != reported:
            log.error("Waiting to list BundleDeployments", error=cause)
            reported = cause
        await tasks.wait_for_event(stop, 1)
