"""Puts the hub together. It has a Lease of its own, so that only one works, however many shards have `--fleet`."""

import asyncio
import asyncio.sslproto
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace

import structlog
from prometheus_client import REGISTRY

from provisioner import tasks
from provisioner.api.errors import ProvisionerError
from provisioner.api.set_names import HUB_LEASE
from provisioner.api.set_status import SetStatus
from provisioner.cluster.cel import Cel
from provisioner.cluster.client import Cluster
from provisioner.cluster.lease import Lease
from provisioner.fleet import metrics
from provisioner.fleet.inventory.logins import Providers
from provisioner.fleet.inventory.members import Members
from provisioner.fleet.rollout.view import View
from provisioner.fleet.set_loop import SetLoop
from provisioner.fleet.set_pass import Shared
from provisioner.fleet.sets import Sets
from provisioner.notify.notifier import Notifier
from provisioner.sources.context import Context
from provisioner.sources.fetcher import Fetcher

log = structlog.get_logger()

_TLS_BUFFER = 16 << 10  # One TLS record. asyncio's own is 256 KiB, and the hub has a connection to every member.


@dataclass(frozen=True)
class HubOptions:
    providers: Providers
    leader_elect: bool = True
    notify_secret: str | None = None


class Hub:
    def __init__(self, context: Context, options: HubOptions) -> None:
        """The context's client lends only its login, since its right to write follows another Lease."""
        self._context, self._options = context, options
        self._term: _Term | None = None
        self._lease: Lease | None = None
        self._may_work_until = 0.0 if options.leader_elect else float("inf")
        self._problem = ""
        asyncio.sslproto.SSLProtocol.max_size = _TLS_BUFFER
        REGISTRY.register(metrics.Fleet(self._statuses, self._views))

    def problems(self) -> list[str]:
        own = [self._problem, self._lease.problem if self._lease else ""]
        return [*filter(None, own), *(self._term.problems() if self._term else ())]

    async def run(self) -> None:
        """Until it is cancelled."""
        login, namespace = self._context.cluster.login, self._context.system_namespace
        async with AsyncExitStack() as stack:
            stack.push_async_callback((cluster := Cluster(login)).close)
            cluster.may_write = lambda: time.monotonic() < self._may_work_until
            if not self._options.leader_elect:
                await self._work(cluster)
            stack.push_async_callback((for_the_lease := Cluster(login)).close)
            self._lease = lease = Lease(for_the_lease, namespace, HUB_LEASE, self._extend)
            stack.push_async_callback(lease.release)
            while True:
                await lease.acquire()
                log.info("Leading", lease=HUB_LEASE)
                working = asyncio.create_task(self._work(cluster))
                try:
                    await lease.keep()
                finally:
                    await tasks.end(working)
                log.warning("Lost the Lease, so stopped all work", lease=HUB_LEASE)

    def _extend(self, until: float) -> None:
        self._may_work_until = until

    async def _work(self, cluster: Cluster) -> None:
        while True:
            self._term = term = _Term(replace(self._context, cluster=cluster), self._options)
            try:
                await term.start()
                self._problem = ""
                await asyncio.Future()
            except Exception as error:
                if self._problem != (problem := f"The hub cannot start: {error}"):
                    log.error(problem, exc_info=not isinstance(error, ProvisionerError))
                self._problem = problem
            finally:
                self._term = None
                await asyncio.shield(term.close())  # If it were cut short, its members would be followed for ever.
            await asyncio.sleep(2)

    def _statuses(self) -> Iterator[tuple[str, SetStatus, int]]:
        for name, loop in self._term.loops.items() if self._term else ():
            if loop.current:
                yield name, loop.current.writer.status, loop.current.writer.notification_problems

    def _views(self) -> Iterator[View]:
        return (view for _, view in (self._term.members if self._term else ()))


class _Term:
    """All that runs while this process leads. None of it outlasts the Lease, since another may change anything."""

    def __init__(self, context: Context, options: HubOptions) -> None:
        cluster, namespace = context.cluster, context.system_namespace
        self.loops: dict[str, SetLoop] = {}
        self.members = Members(cluster, namespace, options.providers, self._member_changed, self._secret_changed)
        self._sets = Sets(cluster, self._set_changed)
        notifier = Notifier(cluster, namespace, options.notify_secret)
        self._shared = Shared(cluster, namespace, self.members, self._sets, Fetcher(context), Cel(), notifier)
        self._watching: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        await self.members.start()
        await self.members.keep_roster()
        self._watching.append(asyncio.create_task(self._sets.run()))

    async def close(self) -> None:
        await tasks.end(*self._watching)
        await asyncio.gather(*(loop.stop() for loop in list(self.loops.values())))
        await asyncio.gather(self.members.close(), self._shared.cel.close(), self._shared.notifier.close())

    def problems(self) -> list[str]:
        health = self._sets.health
        missing = "The BundleSet CRD is missing; run `provisioner manifests --crds-only | kubectl apply -f -`"
        return self.members.problems() + (
            [missing if health.is_not_served else health.failure] if health.failure else []
        )

    def _set_changed(self, name: str, has_new_claim: bool) -> None:
        if name not in self.loops:
            self.loops[name] = SetLoop(name, self._shared, lambda loop: self.loops.__delitem__(loop.name))
        for loop in self.loops.values() if has_new_claim else [self.loops[name]]:
            loop.wake()

    def _member_changed(self, view: View | None) -> None:
        owners = {seen.set_name for seen in view.bundles.values()} if view else set()
        for name, loop in self.loops.items():
            claim = self._sets.claims.get(name)
            is_wanted = not (view and claim and claim.bundles) or claim.selector.matches(view.labels)
            if is_wanted or name in owners or (view and loop.current and loop.current.has(view.id)):
                loop.wake()

    def _secret_changed(self, name: str) -> None:
        self._shared.fetcher.forget(("Secret", name))
        self._shared.notifier.secret_changed(name)
        for loop in self.loops.values():
            if loop.current:
                loop.current.pins.secret_changed(name)
