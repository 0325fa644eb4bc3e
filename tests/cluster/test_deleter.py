"""What happens between the verdict on an object and its deletion. A real server, and no controller."""

import asyncio
from types import SimpleNamespace

import pytest
import yaml

from provisioner.api import ownership
from provisioner.api.deletion import Decision, Occasion
from provisioner.api.inventory import Inventory, Listing
from provisioner.api.manifests import Ref
from provisioner.cluster.client import Cluster
from provisioner.cluster.discovery import Discovery
from provisioner.reconcile.release.deleter import Deleter
from tests.support.objects import assert_deleted, assert_stay, create, follow, give, template

PLAIN = template("ConfigMap", "settings")


def delete_with(bundle, meanwhile):
    """Make the object, and have it deleted. `meanwhile` is done to it just after it was first read."""
    marked = ownership.as_helm_applies(yaml.safe_load(PLAIN), bundle.name, bundle.namespace)
    settings, ref = create(bundle.api, marked, namespace=bundle.namespace), Ref.of(marked)
    pending = [meanwhile]

    class Interrupted(Cluster):
        async def get(self, path, **options):
            found = await super().get(path, **options)
            if path.endswith("/settings") and pending:
                pending.pop()(settings)
            return found

    async def run():
        cluster = await Interrupted.connect(str(bundle.api.sandbox.kubeconfig))
        inventory = SimpleNamespace(current=Inventory(bundle.namespace, Listing.of([ref], bundle.namespace)))
        place = {
            "name": bundle.name,
            "release_name": bundle.name,
            "namespace": bundle.namespace,
            "inventory": inventory,
        }
        target = SimpleNamespace(**place, cluster=cluster, own=cluster, discovery=Discovery(cluster))
        try:
            return await Deleter(target).delete(ref, Occasion.UNINSTALLED)
        finally:
            await cluster.close()

    return settings, asyncio.run(run()).decision


def remake(settings):
    settings.delete()
    create(settings.api, PLAIN, namespace=settings.namespace)


@pytest.mark.parametrize("meanwhile", [remake, lambda settings: give(settings, "another")], ids=["remade", "given"])
def test_an_object_that_changes_hands_after_the_verdict_stays(bundle, meanwhile):
    _, decision = delete_with(bundle, meanwhile)
    assert decision is Decision.LET_GO
    assert_stay(follow(bundle, "ConfigMap", "settings"))


def test_an_object_that_only_changes_is_judged_again_and_deleted(bundle):
    settings, decision = delete_with(bundle, lambda settings: settings.patch({"data": {"key": "new"}}))
    assert decision is Decision.DELETE
    assert_deleted(settings)
