"""The controller's view of a bundle, with the user's login."""

from contextlib import suppress

from provisioner.api.inventory import Inventory
from provisioner.api.redaction import Redactor
from provisioner.api.spec import Bundle
from provisioner.cluster.client import ApiError, Cluster
from provisioner.cluster.discovery import Discovery
from provisioner.cluster.own_state import OwnState
from provisioner.reconcile.inventory import InventoryCache
from provisioner.reconcile.known_secrets import KnownSecrets
from provisioner.reconcile.target import ReleaseCache, Target


async def open_target(cluster: Cluster, system_namespace: str, bundle: Bundle, redactor: Redactor) -> Target:
    """It acts as the bundle's account if that exists and the user may, and else as the user."""
    if bundle.user and not await _may_act_as_account(cluster, bundle):
        bundle = Bundle({**bundle.body, "spec": {**bundle.body["spec"], "serviceAccountName": ""}})
    state, cache = OwnState(cluster, system_namespace, bundle), InventoryCache()
    target = Target(state, Discovery(cluster), ReleaseCache(), cache, KnownSecrets(redactor))
    with suppress(ApiError):  # A tenant may not read it, and Helm's records have nearly all of it.
        await target.inventory.load()
    cache.inventory = cache.inventory or Inventory(target.namespace)
    return target


async def _may_act_as_account(cluster: Cluster, bundle: Bundle) -> bool:
    spec = bundle.spec
    try:
        await cluster.acting_as(bundle.user).request("GET", "/api")
    except ApiError as error:
        if error.code != 403:
            raise
        return False
    with suppress(ApiError):  # An account that is still to be applied has no rights yet.
        path = f"/api/v1/namespaces/{spec.install_namespace}/serviceaccounts/{spec.service_account_name}"
        return await cluster.get(path) is not None
    return True
