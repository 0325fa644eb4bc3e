"""Joins one BundleDeployment to notify/. Every write of its status comes through here."""

import asyncio

from provisioner.api.bundle_status import BundleStatus
from provisioner.api.names import COLLECTION
from provisioner.api.spec import Bundle
from provisioner.api.status import WARNING
from provisioner.cluster import bundles, events
from provisioner.cluster.client import JSON_PATCH, METADATA, ApiError, Cluster
from provisioner.notify import wording
from provisioner.notify.notifier import Notifier
from provisioner.notify.subject import Audience, Owner


class BundleNotifications:
    """`status.notified` is stored apart from the pass, which may be waiting for Helm for minutes."""

    def __init__(self, notifier: Notifier, cluster: Cluster, bundle: Bundle, status: BundleStatus) -> None:
        self.has_warnings = False
        self._is_deleting = False
        self._notifier, self._cluster = notifier, cluster
        # Only what names it, since a whole body for each of a thousand bundles is much memory.
        self._bundle = Bundle({"metadata": {"name": bundle.name, "uid": bundle.uid}})
        self._stored = status.notified
        self._writing = asyncio.Lock()
        self._is_gone = False
        self._subject = notifier.follow(Owner({"bundledeployment": bundle.name}, self._store, self._warn), self._stored)

    @property
    def problems(self) -> int:
        return self._subject.problems

    def observe(self, bundle: Bundle, stored: BundleStatus) -> None:
        self._is_deleting = bundle.deleting
        self.has_warnings = any(condition.type == WARNING for condition in stored.conditions)
        # Not `bundle.spec`, because a spec that cannot be read is a failure to tell.
        secrets = tuple(entry["secret"]["name"] for entry in bundle.body["spec"].get("notify") or [])
        situation = wording.situation(bundle.name, bundle.generation, stored, deleting=bundle.deleting)
        self._subject.update(Audience(secrets, self._notifier.shared), situation)

    async def store_status(self, bundle: Bundle, status: BundleStatus) -> None:
        async with self._writing:
            told = self._subject.told
            await bundles.replace_status(self._cluster, bundle, status.model_copy(update={"notified": told}))
            self._stored = told
        self.observe(bundle, status)

    def end(self, *, is_gone: bool) -> None:
        self._is_gone = is_gone and self._is_deleting  # A 404 alone may be false.
        if self._is_gone:
            self._notifier.see_off(self._subject, wording.deleted(self._bundle.name))
        else:
            self._notifier.drop(self._subject)

    async def _store(self) -> None:
        async with self._writing:
            if self._is_gone or (told := self._subject.told) == self._stored:
                return
            entries = [entry.model_dump(by_alias=True, exclude_defaults=True) for entry in told]
            patch = [
                {"op": "test", "path": "/metadata/uid", "value": self._bundle.uid},
                {"op": "add", "path": "/status/notified", "value": entries},
            ]
            path = f"{COLLECTION}/{self._bundle.name}/status"
            try:
                await self._cluster.request("PATCH", path, patch, content_type=JSON_PATCH, accept=METADATA)
            except ApiError as error:
                # With these it is gone or has lost its status, and a pass will follow either way.
                if error.code not in (404, 422):
                    raise
            else:
                self._stored = told

    async def _warn(self, message: str) -> None:
        await events.post(self._cluster, self._bundle, "NotificationFailed", message, warning=True)
