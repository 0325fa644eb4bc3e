"""Holds a BundleSet until its clusters are dealt with, and finds out whether its deletion is meant to uninstall."""

from provisioner.api.names import FINALIZER, GROUP, ORPHAN_FINALIZER
from provisioner.api.set_names import SET_PLURAL
from provisioner.api.set_spec import BundleSet
from provisioner.cluster import bundles
from provisioner.cluster.client import METADATA, Cluster
from provisioner.cluster.own_state import Anchor

_CRD = f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{SET_PLURAL}.{GROUP}"


class Finalizer:
    def __init__(self, cluster: Cluster, namespace: str) -> None:
        self._cluster, self._namespace = cluster, namespace
        self._is_anchored = False

    async def hold(self, bundle_set: BundleSet) -> None:
        if is_new := FINALIZER not in bundle_set.finalizers:
            await bundles.set_finalizers(self._cluster, bundle_set, [*bundle_set.finalizers, FINALIZER])
        if not self._is_anchored:
            await self._anchor(bundle_set).ensure(is_new=is_new)
            self._is_anchored = True

    async def is_orphaning(self, bundle_set: BundleSet) -> bool:
        """`--cascade=orphan` counts. So does the deletion of the CRD, which takes every set with it."""
        if bundle_set.body["spec"].get("deletionPolicy") == "Orphan":
            return True
        if ORPHAN_FINALIZER in bundle_set.finalizers:
            await bundles.set_orphan_policy(self._cluster, bundle_set)  # A later pass must still know.
            return True
        definition = await self._cluster.request("GET", _CRD, accept=METADATA)
        return "deletionTimestamp" in definition["metadata"] or await self._anchor(bundle_set).is_orphaned()

    async def let_go(self, bundle_set: BundleSet) -> None:
        others = [name for name in bundle_set.finalizers if name != FINALIZER]
        await bundles.set_finalizers(self._cluster, bundle_set, others)
        await self._anchor(bundle_set).delete()

    def _anchor(self, bundle_set: BundleSet) -> Anchor:
        return Anchor(self._cluster, self._namespace, bundle_set)
