"""Holds a BundleDeployment until its release is dealt with, and finds out how it was deleted."""

from provisioner.api.names import FINALIZER, ORPHAN_FINALIZER
from provisioner.api.spec import Bundle
from provisioner.cluster import bundles
from provisioner.reconcile.target import Target


class FinalizerState:
    def __init__(self) -> None:
        self._is_anchored = False

    async def hold(self, bundle: Bundle, target: Target) -> None:
        if sorted(bundle.finalizers) != sorted(finalizers := [*bundle.foreign_finalizers, FINALIZER]):
            await bundles.set_finalizers(target.own, bundle, finalizers)
        if not self._is_anchored:
            await target.own_state.anchor.ensure(is_new=FINALIZER not in bundle.finalizers)
            self._is_anchored = True

    async def as_deleted(self, bundle: Bundle, target: Target) -> Bundle:
        """`--cascade=orphan` counts as `deletionPolicy: Orphan`."""
        if ORPHAN_FINALIZER in bundle.finalizers:
            # The anchor may be missing, and a later pass must still know. A deleted object can be edited.
            await bundles.set_orphan_policy(target.own, bundle)
        elif not await target.own_state.anchor.is_orphaned():
            return bundle
        return bundle.orphaning()

    async def let_go(self, bundle: Bundle, target: Target) -> None:
        """Garbage collection takes the anchor, unless it was orphaned."""
        await bundles.set_finalizers(target.own, bundle, bundle.foreign_finalizers)
        if bundle.spec.deletion_policy == "Orphan":
            await target.own_state.anchor.delete()
