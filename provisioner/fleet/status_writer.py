"""The only writer of a set's status. It also posts the Events, and tells notify/ what has been stored."""

import asyncio

import structlog

from provisioner.api.names import Object
from provisioner.api.set_spec import BundleSet
from provisioner.api.set_status import SetStatus
from provisioner.cluster import bundles, events
from provisioner.cluster.client import Cluster
from provisioner.fleet.rollout import notices
from provisioner.notify.notifier import Notifier
from provisioner.notify.subject import Audience, Owner
from provisioner.reconcile.notices import Notice

log = structlog.get_logger()


class StatusWriter:
    def __init__(self, cluster: Cluster, notifier: Notifier, bundle_set: BundleSet) -> None:
        self.status = SetStatus.of(bundle_set.body)  # The last that was stored.
        self._cluster, self._notifier, self._set = cluster, notifier, bundle_set
        self._on_server: Object | None = None
        self._writing = asyncio.Lock()
        self._is_gone = False
        self._subject = notifier.follow(
            Owner({"bundleset": bundle_set.name}, self._store_told, self._warn), self.status.notified
        )

    @property
    def notification_problems(self) -> int:
        return self._subject.problems

    def observe(self, bundle_set: BundleSet) -> None:
        """At the start of each pass. If someone has wiped the status, it is written again."""
        self._set, self._on_server = bundle_set, bundle_set.body.get("status")

    async def write(self, status: SetStatus) -> None:
        before = self.status
        async with self._writing:
            await self._store(status)
        for notice in notices.notices(before, self.status):
            await self.announce(notice)
        secrets = tuple(entry["secret"]["name"] for entry in self._set.body["spec"].get("notify") or [])
        situation = notices.situation(self._set.name, self.status, deleting=self._set.deleting)
        self._subject.update(Audience(secrets, self._notifier.shared), situation)

    async def announce(self, notice: Notice) -> None:
        (log.warning if notice.warning else log.info)(notice.message, reason=notice.reason)
        await events.post(self._cluster, self._set, notice.reason, notice.message, warning=notice.warning)

    def end(self, *, is_gone: bool) -> None:
        self._is_gone = is_gone and self._set.deleting
        if self._is_gone:
            self._notifier.see_off(self._subject, notices.deleted(self._set.name))
        else:
            self._notifier.drop(self._subject)

    async def _store(self, status: SetStatus) -> None:
        status = status.model_copy(update={"notified": self._subject.told})
        if (stored := status.as_json()) != self._on_server:
            await bundles.replace_status(self._cluster, self._set, status)
        self.status, self._on_server = status, stored

    async def _store_told(self) -> None:
        async with self._writing:
            if not self._is_gone:
                await self._store(self.status)

    async def _warn(self, message: str) -> None:
        await events.post(self._cluster, self._set, "NotificationFailed", message, warning=True)
