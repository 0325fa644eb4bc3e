"""One bundle's inventory, kept up to date with its revisions. Each change is stored before we act on it."""

from collections.abc import Mapping
from dataclasses import replace

from provisioner.api.inventory import NOTHING, Inventory, Listing
from provisioner.api.release import Release
from provisioner.cluster.own_state import OwnState
from provisioner.helm.content import Content


class InventoryCache:
    """It lasts from pass to pass. Only this bundle's passes write the stored one."""

    def __init__(self) -> None:
        self.inventory: Inventory | None = None
        self.is_stored = False
        self.was_deleted = False  # By someone else, as the watch says.


class InventoryStore:
    def __init__(self, state: OwnState, namespace: str, cache: InventoryCache) -> None:
        self._state = state
        self._namespace = namespace
        self._cache = cache

    @property
    def current(self) -> Inventory:
        assert self._cache.inventory, "load comes first"
        return self._cache.inventory

    @property
    def is_stored(self) -> bool:
        return self._cache.is_stored

    async def load(self) -> None:
        if self._cache.inventory is None:
            stored = await self._state.read_inventory()
            if stored and stored.namespace == self._namespace:  # Otherwise it is of an earlier bundle of this name.
                self._cache.inventory, self._cache.is_stored = stored, True
            else:
                self._cache.inventory = Inventory(self._namespace)
        elif self._cache.was_deleted and self._cache.is_stored:
            await self._state.write_inventory(self._cache.inventory, is_new=True)
        self._cache.was_deleted = False

    async def store(self, inventory: Inventory) -> None:
        if inventory != self.current:
            await self._state.write_inventory(inventory, is_new=not self._cache.is_stored)
            self._cache.inventory, self._cache.is_stored = inventory, True

    async def add(self, objects: Listing, hooks: Listing = NOTHING) -> None:
        known = self.current
        await self.store(replace(known, objects=known.objects | objects, hooks=known.hooks | hooks))

    async def add_revision(
        self, content: Content, definitions: Mapping[str, str] | None = None, *, is_install: bool = False
    ) -> None:
        """Before Helm changes anything. `definitions` replaces what is known of crds/."""
        known = self.current
        await self.store(
            replace(
                known,
                objects=known.objects | Listing.of(content.objects, self._namespace),
                hooks=known.hooks | Listing.of((hook.ref for hook in content.hooks), self._namespace),
                definitions=known.definitions if definitions is None else definitions,
                is_installed=None if is_install and known.is_installed else known.is_installed,
            )
        )

    async def remove(self, objects: Listing) -> None:
        known = self.current
        await self.store(replace(known, objects=known.objects - objects, spared=known.spared - objects))

    async def spare(self, objects: Listing) -> None:
        known = self.current
        await self.store(replace(known, objects=objects | known.objects, spared=known.spared | objects))

    async def note_outcome(self, release: Release | None, *, install_has_failed: bool) -> None:
        """An install that succeeds at once costs no write here."""
        if install_has_failed:
            await self.store(replace(self.current, is_installed=False))
        elif self.current.is_installed is False and release and release.is_ours and release.ever_deployed:
            await self.store(replace(self.current, is_installed=True))

    async def discard(self) -> None:
        await self._state.delete_inventory()
        self._cache.inventory, self._cache.is_stored = Inventory(self._namespace), False
