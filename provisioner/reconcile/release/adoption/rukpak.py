"""A release that rukpak installed. Its objects and records are owned by the BundleDeployment, and so go with it.

We take that ownership off as soon as we serve the bundle. With `adopt.enabled` the records are then copied to where
Helm looks for them, and the rest is the adoption of a Helm release.
"""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, replace

from provisioner.api import ownership, rukpak
from provisioner.api.adoption import Progress
from provisioner.api.errors import ProvisionerError
from provisioner.api.inventory import Listing
from provisioner.api.names import OWNER_NAME, RUKPAK_FINALIZERS, Object
from provisioner.api.release import Record, Release
from provisioner.api.spec import Bundle
from provisioner.api.text import some_of
from provisioner.cluster.client import METADATA_LIST
from provisioner.cluster.discovery import GroupDown, Resource, unless_down
from provisioner.helm.records import Records
from provisioner.reconcile.journal import Journal
from provisioner.reconcile.notices import Notice
from provisioner.reconcile.release.adoption.progress import save, unfinished
from provisioner.reconcile.results import Failed
from provisioner.reconcile.target import Target


class RukpakState:
    def __init__(self) -> None:
        self.obstacle: Failed | None = None  # Why the bundle may not be installed yet.
        self._is_done = False

    async def take_over(self, bundle: Bundle, target: Target, journal: Journal, *, may_act: bool) -> None:
        """Without `may_act`, the objects are only protected."""
        release = await target.release()
        is_ours, self.obstacle = bool(release and release.is_ours), None
        if is_ours and self._is_done:
            return
        theirs = await _Predecessor.find(bundle, target)
        self._is_done = theirs is None or theirs.is_in_place
        if theirs:
            await theirs.protect(again=not is_ours)
            self.obstacle = await theirs.go_on(release, journal) if may_act else None
        elif not is_ours and bundle.spec.deletion_policy == "Orphan" and _may_be_at_risk(bundle):
            await _protect_every_kind(bundle, target, journal)  # rukpak's records may have been deleted.


@dataclass(frozen=True)
class _Predecessor:
    bundle: Bundle
    target: Target
    records: Records
    secrets: list[Object]  # The metadata of rukpak's records, oldest first.

    @classmethod
    async def find(cls, bundle: Bundle, target: Target) -> "_Predecessor | None":
        records = Records(target.own, target.own_state.system_namespace, target.name)
        secrets = [secret for secret in await records.secrets() if OWNER_NAME not in secret["metadata"]["labels"]]
        found = cls(bundle, target, records, secrets)
        if any(map(ownership.from_rukpak, secrets)):
            return found
        # A restore may have stripped the owners. Helm itself never begins a manifest with JSON.
        latest = await records.read(_number(secrets[-1])) if secrets else None
        return found if latest and latest.manifest.startswith("{") else None

    @property
    def is_in_place(self) -> bool:
        """Whether rukpak's records are already where Helm looks for this release."""
        return self.target.namespace == self.target.own_state.system_namespace

    async def protect(self, *, again: bool) -> None:
        """The records come last, so that a crash cannot hide that there is more to do."""
        owned = [secret for secret in self.secrets if ownership.bundle_references(secret)]
        if not (owned or again):
            return
        kinds = {(ref.api_version, ref.kind): ref for record in await self._contents() for ref in record.objects}
        for ref in kinds.values():
            if resource := await self.target.discovery.in_any_version(ref):
                await _protect_kind(resource, self.bundle, self.target)
        secrets = Resource("v1", "Secret", "secrets", True, frozenset())
        await _protect(secrets, owned, self.bundle, self.target)
        await self.target.release(fresh=bool(owned))

    async def go_on(self, release: Release | None, journal: Journal) -> Failed | None:
        bundle, status = self.bundle, journal.status
        if unfinished(status) and (release or bundle.deleting):
            return None
        if release and release.is_ours:
            if not self.is_in_place and (status.last_healthy_revision or bundle.deleting):
                await self._retire()
        elif bundle.deleting:
            if any(_owner_uid(secret) == bundle.uid for secret in self.secrets):
                await self._retire()
        elif self.is_in_place or not release:
            return await self._hand_over(journal)
        return None

    async def _hand_over(self, journal: Journal) -> Failed | None:
        spec, last = self.bundle.spec, (await self._contents())[-1:]
        found = await replace(self.target.survey, cluster=self.target.own).find_all(
            ref for record in last for ref in record.objects
        )
        names = [str(item.ref) for item in found if item.live]
        if found and not names and not self.is_in_place:  # Only the records are left, so this is a first install.
            return None
        if spec.adopt.enabled and not spec.suspend:
            await self._import(journal)
            return None
        advice = "set spec.adopt.enabled to take over its history and its objects"
        return Failed("Install", f"rukpak installed this bundle; {advice}: {some_of(names)}")

    async def _import(self, journal: Journal) -> None:
        target, history = self.target, []
        for secret in reversed(self.secrets):  # After a crash, the newest is the one that matters.
            fields = await self.records.fields(_number(secret))
            manifest = await asyncio.to_thread(rukpak.without_owner, fields.get("manifest", ""))
            history.append({**fields, "manifest": manifest})
        if (namespace := history[0].get("namespace")) != target.namespace:
            raise ProvisionerError(
                f"rukpak installed this bundle into the namespace {namespace}, but spec.installNamespace is "
                f"{target.namespace}; delete it with --cascade=orphan, and create it again with the first."
            )
        if target.release_name != target.name:
            raise ProvisionerError(
                f"rukpak named this bundle's release {target.name}; delete it with --cascade=orphan, and create it "
                "again without spec.releaseName."
            )
        for fields in history:
            await (target.records.replace(fields) if self.is_in_place else target.records.create(fields, {}))
        await save(Progress(phase="Adopting", release="MadeByHand"), target, journal)
        await target.release(fresh=True)

    async def _retire(self) -> None:
        """The inventory gets what rukpak listed, so that the rule for deletions decides about it."""
        if self.bundle.deleting and self.bundle.spec.deletion_policy == "Orphan":
            return
        if (await self.records.fields(_number(self.secrets[-1]))).get("namespace") != self.target.namespace:
            return  # They are of an earlier bundle of this name, which may have been another team's.
        target, records = self.target, await self._contents()
        refs = [ref for record in (records if self.bundle.deleting else records[-1:]) for ref in record.objects]
        await target.inventory.add(Listing.of(refs, target.namespace) - target.inventory.current.objects)
        for secret in self.secrets:
            await self.records.delete_secret(secret)
        await target.release(fresh=True)

    async def _contents(self) -> list[Record]:
        return [record for secret in self.secrets if (record := await self.records.read(_number(secret)))]


def _may_be_at_risk(bundle: Bundle) -> bool:
    return bundle.deleting or not RUKPAK_FINALIZERS.isdisjoint(bundle.finalizers)


async def _protect_every_kind(bundle: Bundle, target: Target, journal: Journal) -> None:
    resources, down = await target.discovery.all_groups()
    for resource in resources:
        try:
            if {"list", "patch"} <= resource.verbs:
                await _protect_unless_down(resource, bundle, target)
        except GroupDown as error:  # Someone else's broken API must not hold this bundle for ever.
            if error.code == 403:
                raise
            down.append(error)
    for cause in dict.fromkeys(map(str, down)):
        message = f"Cannot look for objects that rukpak tied to this BundleDeployment: {cause}"
        await journal.announce(Notice("LeftAlone", message, warning=True))


async def _protect_unless_down(resource: Resource, bundle: Bundle, target: Target) -> None:
    """This list reads every object of the kind, so it gets the usual time."""
    found = await unless_down(target.own, resource.api_version, lambda _: _labelled(resource, bundle, target))
    await _protect(resource, found, bundle, target)


async def _protect_kind(resource: Resource, bundle: Bundle, target: Target) -> None:
    await _protect(resource, await _labelled(resource, bundle, target), bundle, target)


async def _labelled(resource: Resource, bundle: Bundle, target: Target) -> list[Object]:
    return await target.own.items(resource.path(), accept=METADATA_LIST, labelSelector=f"{OWNER_NAME}={bundle.name}")


async def _protect(resource: Resource, objects: Iterable[Object], bundle: Bundle, target: Target) -> None:
    for live in objects:
        if links := [link for link in ownership.bundle_references(live) if link["name"] == bundle.name]:
            metadata = live["metadata"]
            patch = {
                "resourceVersion": metadata["resourceVersion"],
                "ownerReferences": ownership.without_bundle_references(live),
                "annotations": {ownership.FROM_RUKPAK: links[0]["uid"]},
            }
            await target.own.patch(resource.path(metadata.get("namespace", ""), metadata["name"]), {"metadata": patch})


def _number(secret: Object) -> int:
    return int(secret["metadata"]["labels"]["version"])


def _owner_uid(secret: Object) -> str | None:
    links = ownership.bundle_references(secret)
    return links[0]["uid"] if links else (secret["metadata"].get("annotations") or {}).get(ownership.FROM_RUKPAK)
