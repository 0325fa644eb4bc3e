"""Where one bundle is installed: the cluster as the bundle may use it, and its Helm release there."""

from dataclasses import replace

from provisioner.api.release import Record, Release, Revision
from provisioner.cluster.discovery import Discovery
from provisioner.cluster.own_state import OwnState
from provisioner.cluster.survey import Survey
from provisioner.helm.records import Records
from provisioner.reconcile.inventory import InventoryCache, InventoryStore
from provisioner.reconcile.known_secrets import KnownSecrets


class ReleaseCache:
    """What was last read of a release. It lasts from pass to pass, until the watch reports a change."""

    def __init__(self) -> None:
        self.record: tuple[str, Record] | None = None  # By the resourceVersion of its Secret.
        self._release: Release | None = None
        self._is_valid = False
        self._changes = 0

    async def release(self, records: Records, *, fresh: bool) -> Release | None:
        if fresh or not self._is_valid:
            changes = self._changes
            self._release = await records.release()
            self._is_valid = changes == self._changes
        return self._release

    def drop(self, revision: Revision) -> None:
        """We have deleted this record, which is not the latest."""
        if release := self._release:
            self._release = replace(release, revisions=tuple(kept for kept in release.revisions if kept != revision))

    def notice(self, uid: str, resource_version: str, *, gone: bool) -> bool:
        """Take note of a watch event about a record, and return whether it was news."""
        revisions = self._release.revisions if self._release and self._is_valid else ()
        known = next((revision for revision in revisions if revision.uid == uid), None)
        if revisions and (known is None if gone else known and int(resource_version) <= int(known.resource_version)):
            return False
        self._is_valid = False
        self._changes += 1
        return True


class Target:
    def __init__(
        self,
        own_state: OwnState,
        discovery: Discovery,
        cache: ReleaseCache,
        inventory: InventoryCache,
        secrets: KnownSecrets,
    ) -> None:
        bundle, own = own_state.bundle, own_state.cluster
        self.name, self.release_name = bundle.name, bundle.release_name
        self.namespace: str = bundle.body["spec"]["installNamespace"]
        self.own = own  # With the controller's rights: for BundleDeployments, and to see that something exists.
        self.cluster = own.acting_as(bundle.user)
        self.discovery = discovery
        self.redactor = secrets.redactor
        self.records = Records(self.cluster, self.namespace, self.release_name, self.name)
        # A deletion must work when the account has gone.
        self.own_records = Records(own, self.namespace, self.release_name, self.name)
        self.survey = Survey(self.cluster, discovery, self.name, self.namespace, release=self.release_name)
        self.own_state = own_state
        self.inventory = InventoryStore(own_state, self.namespace, inventory)
        self._cache = cache
        self.secrets = secrets

    async def release(self, *, fresh: bool = False) -> Release | None:
        """Use `fresh` before any change, since the cached copy may trail the cluster by a watch event."""
        return await self._cache.release(self.own_records, fresh=fresh)

    def _cached_record(self, revision: Revision) -> Record | None:
        cached = self._cache.record
        return cached[1] if cached and cached[0] == revision.resource_version else None

    async def record(self, revision: Revision) -> Record | None:
        """A revision's content. Its secrets are known to the redactor from here on."""
        if record := self._cached_record(revision):
            return record
        if record := await self.records.read(revision.number):
            await self.remember(revision, record)
        return record

    async def record_with_own_rights(self, revision: Revision) -> Record | None:
        """For when the bundle's account may have gone. The redactor does not learn its secrets."""
        return self._cached_record(revision) or await self.own_records.read(revision.number)

    async def deployed_record(self) -> Record | None:
        release = await self.release()
        return await self.record(release.deployed) if release and release.deployed else None

    async def our_deployed_record(self) -> Record | None:
        """None as well if the release is not this bundle's."""
        release = await self.release()
        return await self.deployed_record() if release and release.is_ours else None

    async def forget_unserved(self, revision: Revision, record: Record | None, *, fresh: bool) -> None:
        """Helm refuses a record that names an API version which the cluster has dropped, so take those objects out."""
        kinds = {(ref.api_version, ref.kind) for ref in record.objects} if record else set()
        if gone := {kind for kind in kinds if not await self.discovery.find(*kind, fresh=fresh)}:
            await self.records.forget(revision, lambda ref: (ref.api_version, ref.kind) in gone)

    async def remember(self, revision: Revision, record: Record) -> None:
        await self.secrets.learn_record(record, is_deployed=revision.status == "deployed")
        self._cache.record = revision.resource_version, record

    async def delete_old_record(self, revision: Revision) -> None:
        self._cache.drop(revision)
        await self.records.delete(revision)
