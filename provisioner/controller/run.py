"""One reconcile of one bundle: what its steps work with, and its ways out to the status and Events."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import structlog

from provisioner.api.names import COLLECTION, Object
from provisioner.api.order import Graph
from provisioner.api.plan import Patience
from provisioner.api.release import Record, Release, Revision
from provisioner.api.shard import Shard
from provisioner.api.spec import Bundle, Spec
from provisioner.api.status import IN_PROGRESS, READY, Status, read_conditions
from provisioner.cluster import events
from provisioner.cluster.cel import Cel
from provisioner.cluster.client import JSON_PATCH, MERGE_PATCH, METADATA, ApiError, Cluster
from provisioner.cluster.discovery import Discovery
from provisioner.cluster.survey import Survey
from provisioner.controller.clues import Clues
from provisioner.controller.installed import Installed
from provisioner.controller.memory import Memory
from provisioner.controller.queue import Queue
from provisioner.helm.command import Helm
from provisioner.helm.records import Records
from provisioner.helm.slots import Slots
from provisioner.sources.fetcher import Fetcher

log = structlog.get_logger()


@dataclass(frozen=True)
class Policy:
    shard: Shard
    require_service_account: bool


@dataclass(frozen=True)
class Tools:
    """Shared by all bundles."""

    policy: Policy
    cluster: Cluster  # With the controller's own rights: for BundleDeployments, Events and namespaces' phases.
    discovery: Discovery
    fetcher: Fetcher
    helm: Helm
    slots: Slots
    scratch: Path
    queue: Queue
    clues: Clues
    installed: Installed
    graph: Graph
    cel: Cel


class Run:
    def __init__(self, tools: Tools, bundle: Bundle, memory: Memory) -> None:
        self.tools = tools
        self.cluster = tools.cluster.acting_as(bundle.user)
        self.bundle = bundle
        self.name = bundle.name
        self.memory = memory
        self.records = Records(self.cluster, memory.namespace, self.name)
        self.survey = Survey(self.cluster, tools.discovery, self.name, memory.namespace)
        self.reads: dict[str, Object | None] = {}  # By path, so that drift and health share one read.
        self.stored: Object = bundle.body.get("status", {})
        self.status = Status(memory.unsent_status or self.stored, bundle.generation, memory.redactor)
        self.delay: float | None = None
        self.just_applied = False
        self.finished = False  # The finalizer is off, so there is no status to write.
        self._absent_at: int | None = None  # The count of changes at which we found that there is no release.
        self._writing = asyncio.Lock()

    @property
    def spec(self) -> Spec:
        return self.bundle.spec

    @property
    def superseded(self) -> bool:
        return self.memory.newest_generation > self.bundle.generation

    @property
    def should_yield(self) -> bool:
        """Whether an action that has not started should be left to a later reconcile."""
        return self.superseded or self.tools.queue.paused

    @property
    def patience(self) -> Patience:
        return Patience(self.spec.timeout, time.time(), self.tools.policy.shard.name)

    def wake(self) -> Callable[[], None]:
        """For those who outlive this reconcile, and must not hold on to it."""
        return partial(self.tools.queue.add, self.name)

    def come_back_in(self, seconds: float) -> None:
        self.delay = seconds if self.delay is None else min(self.delay, seconds)

    async def release(self, *, fresh: bool = False) -> Release | None:
        """Use `fresh` before any change: the remembered copy may trail the cluster by a watch event."""
        memory = self.memory
        if not fresh and (memory.release or self._absent_at == memory.release_changes):
            return memory.release
        changes = memory.release_changes
        # Only their metadata, and with our own rights: a deletion must work when the account has gone.
        release = await Records(self.tools.cluster, memory.namespace, self.name).release()
        memory.release = release if changes == memory.release_changes else None
        self._absent_at = None if release else changes
        return release

    async def record(self, revision: Revision) -> Record | None:
        """A revision's content. Its secrets are known to the redactor from here on."""
        if self.memory.record and self.memory.record[0] == revision.resource_version:
            return self.memory.record[1]
        record = await self.records.read(revision.number)
        if record:
            self.memory.learn(record)
            self.memory.record = revision.resource_version, record
        return record

    async def set_finalizers(self, finalizers: list[str]) -> None:
        # The test fails if someone else changed the list, or replaced the object, since we read it.
        path, current = f"{COLLECTION}/{self.name}", self.bundle.body["metadata"]
        if "finalizers" in current:
            patch = [
                {"op": "test", "path": "/metadata/uid", "value": self.bundle.uid},
                {"op": "test", "path": "/metadata/finalizers", "value": self.bundle.finalizers},
                {"op": "replace", "path": "/metadata/finalizers", "value": finalizers},
            ]
            await self._patch(path, patch, JSON_PATCH)
        else:
            metadata = {"resourceVersion": current["resourceVersion"], "finalizers": finalizers}
            await self._patch(path, {"metadata": metadata}, MERGE_PATCH)

    async def write_status(self) -> None:
        """Write the status if it differs from the stored one, with an Event if Ready changed."""
        async with self._writing:
            status = self.status.render(self.stored, time.time())
            if status == self.stored or self.finished:
                return
            self.memory.unsent_status = status
            patch = [
                {"op": "test", "path": "/metadata/uid", "value": self.bundle.uid},
                {"op": "add", "path": "/status", "value": status},
            ]
            await self._patch(f"{COLLECTION}/{self.name}/status", patch, JSON_PATCH)
            before, ready = read_conditions(self.stored).get(READY), read_conditions(status)[READY]
            self.stored, self.memory.unsent_status = status, None
            if not before or (before.status, before.reason) != (ready.status, ready.reason):
                failed = not ready.status and ready.reason not in (*IN_PROGRESS, "Suspended")
                await self.announce(ready.reason, ready.message, warning=failed)

    async def announce(self, reason: str, message: str, *, warning: bool = False) -> None:
        """An Event and a log line. The message must be public or redacted, as a condition's is."""
        (log.warning if warning else log.info)(message, reason=reason)
        await events.post(self.tools.cluster, self.bundle, reason, message, warning=warning)

    async def _patch(self, path: str, patch: object, content_type: str) -> None:
        try:
            await self.tools.cluster.request("PATCH", path, patch, content_type=content_type, accept=METADATA)
        except ApiError as error:
            if error.code == 404 or (error.code == 422 and "rejected our request" in str(error)):
                raise ApiError(409, "The BundleDeployment changed or went away meanwhile") from error
            raise
