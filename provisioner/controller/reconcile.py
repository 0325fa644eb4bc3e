"""Runs the pass that every trigger leads to (reconcile/steps.py), stores its status, and retries it if it fails."""

import time
import uuid
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import structlog

from provisioner import logs
from provisioner.api.backoff import Backoff
from provisioner.api.bundle_status import BundleStatus
from provisioner.api.errors import ProvisionerError
from provisioner.api.names import COLLECTION, FINALIZER, Object
from provisioner.api.spec import Bundle
from provisioner.cluster.client import ApiError, Cluster
from provisioner.cluster.discovery import Discovery
from provisioner.cluster.own_state import OwnState
from provisioner.controller import metrics
from provisioner.controller.notifications import BundleNotifications
from provisioner.controller.tracked import Tracked
from provisioner.notify.notifier import Notifier
from provisioner.reconcile import steps
from provisioner.reconcile.journal import Journal
from provisioner.reconcile.policy import Policy
from provisioner.reconcile.release.queueing import Postponed
from provisioner.reconcile.results import Aborted
from provisioner.reconcile.target import Target
from provisioner.sources.cache import Evicted

log = structlog.get_logger()

_PATIENCE = 3.0  # An error that may pass is reported once it has lasted this long.


class Reconciler:
    def __init__(
        self,
        cluster: Cluster,
        discovery: Discovery,
        policy: Policy,
        tracked: dict[str, Tracked],
        track: Callable[[Bundle], Tracked],
        notifier: Notifier,
    ) -> None:
        self._notifier = notifier
        self._cluster = cluster
        self._discovery = discovery
        self._policy = policy
        self._tracked = tracked
        self._track = track
        self._backoffs: defaultdict[str, Backoff] = defaultdict(lambda: Backoff(first=0.25, longest=15))
        self._failing_since: dict[str, float] = {}

    async def reconcile(self, name: str) -> float | None:
        """Return the seconds after which to run again."""
        structlog.contextvars.bind_contextvars(bundledeployment=name, reconcile_id=uuid.uuid4().hex[:12])
        try:
            delay = await self._reconcile(name)
        except Exception as error:
            delay = self._backoffs[name].failed(time.monotonic())
            metrics.RECONCILE_ERRORS.inc()
            expected = isinstance(error, ProvisionerError)
            log.warning("Reconcile failed", error=str(error), retry_in=delay, exc_info=not expected)
        else:
            self._backoffs.pop(name, None)
        return delay

    def forget_all(self) -> None:
        for name in list(self._tracked):
            self._forget(name)

    async def _reconcile(self, name: str) -> float | None:
        # If the bundle itself cannot be read, the whole API server is away. That is no fault of this bundle.
        failing_since = self._failing_since.pop(name, None)
        body = await self._cluster.get(f"{COLLECTION}/{name}")
        if not (body and (bundle := self._if_ours(body))):
            self._forget(name, is_gone=not (body and FINALIZER in body["metadata"].get("finalizers", [])))
            return None
        if name not in self._tracked or self._tracked[name].uid != bundle.uid:
            self._forget(name, is_gone=True)
            self._tracked[name] = self._track(bundle)
        tracked = self._tracked[name]
        notifications = tracked.notifications = tracked.notifications or BundleNotifications(
            self._notifier, self._cluster, bundle, BundleStatus.of(bundle.body)
        )
        tracked.secrets.redactor.memory.sweep()
        logs.redactor.set(tracked.secrets.redactor)
        store = partial(notifications.store_status, bundle)
        journal = Journal(self._cluster, bundle, tracked.secrets.redactor, tracked.unsent, store)
        notifications.observe(bundle, journal.stored)
        own_state = OwnState(self._cluster.for_a_bundle(), self._policy.system_namespace, bundle, self._policy.account)
        target = Target(own_state, self._discovery, tracked.releases, tracked.inventory, tracked.secrets)
        try:
            if tracked.unsent and journal.has_unstored_facts:  # Nothing is done on the strength of an unstored one.
                await journal.write()
            if await steps.reconcile(bundle, target, tracked.state, journal, self._policy):
                await journal.write()
        except Postponed:
            return None
        except Evicted:
            tracked.unsent = journal.status
            tracked.state.source.follower.invalidate()
            return 0
        except Exception as error:
            tracked.unsent = journal.status
            since = self._failing_since[name] = failing_since or time.monotonic()
            if not (isinstance(error, ApiError) and error.transient and time.monotonic() < since + _PATIENCE):
                cause = str(error) if isinstance(error, ProvisionerError) else f"Internal error: {error!r}"
                cause = await tracked.state.executor.outages.attribute(cause, target)
                with suppress(ApiError):  # The first error says more.
                    await journal.checkpoint(Aborted(cause, bundle.deleting))
                    tracked.unsent = None
            raise
        tracked.unsent = None
        return journal.next_wake

    def _if_ours(self, body: Object) -> Bundle | None:
        if not self._policy.shard.includes(body):
            return None
        body["metadata"].pop("managedFields", None)  # A third of the object, and a thousand may wait for a slot.
        return bundle if (bundle := Bundle(body)).is_ours else None

    def _forget(self, name: str, *, is_gone: bool = False) -> None:
        if tracked := self._tracked.pop(name, None):
            tracked.state.stop_watching()
            if tracked.notifications:
                tracked.notifications.end(is_gone=is_gone)
