"""A bundle that this controller serves."""

from dataclasses import dataclass, field

from provisioner.api.bundle_status import BundleStatus
from provisioner.controller.notifications import BundleNotifications
from provisioner.reconcile.inventory import InventoryCache
from provisioner.reconcile.known_secrets import KnownSecrets
from provisioner.reconcile.state import BundleState
from provisioner.reconcile.target import ReleaseCache


@dataclass
class Tracked:
    uid: str
    namespace: str
    secrets: KnownSecrets
    state: BundleState
    releases: ReleaseCache = field(default_factory=ReleaseCache)
    inventory: InventoryCache = field(default_factory=InventoryCache)
    unsent: BundleStatus | None = None  # It keeps an action's log and history through an outage of the API server.
    notifications: BundleNotifications | None = None  # From its first pass on.
