"""What the controller's flags demand of every bundle."""

from dataclasses import dataclass

from provisioner.api.bundle_status import BundleStatus
from provisioner.api.manifests import Ref
from provisioner.api.names import SYSTEM_NAMESPACE
from provisioner.api.shard import Shard
from provisioner.api.spec import Bundle
from provisioner.reconcile.release.adoption.progress import unfinished
from provisioner.reconcile.release.converge import deploy_verb
from provisioner.reconcile.results import Failed
from provisioner.reconcile.target import Target


@dataclass(frozen=True)
class Policy:
    shard: Shard
    require_service_account: bool
    system_namespace: str = SYSTEM_NAMESPACE
    account: Ref | None = None  # The controller's own ServiceAccount.

    async def refusal(self, bundle: Bundle, status: BundleStatus, target: Target) -> Failed | None:
        """With --require-service-account, a bundle without one gets nothing done and nothing read for it."""
        if bundle.user or not self.require_service_account:
            return None
        release = await target.release()
        message = "This controller runs with --require-service-account; set spec.serviceAccountName"
        if not bundle.deleting:
            return Failed(deploy_verb(release), message)
        await target.inventory.load()
        has_objects = (release is not None and release.is_ours) or bool(target.inventory.current.objects)
        if unfinished(status) or (has_objects and bundle.spec.deletion_policy != "Orphan"):
            return Failed("Uninstall", f"{message}, or spec.deletionPolicy: Orphan to keep the release")
        return None
