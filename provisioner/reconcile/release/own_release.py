"""A bundle that installs this very controller. Its removal would stop halfway, when the controller's account goes."""

from provisioner.api.errors import ProvisionerError
from provisioner.api.inventory import Listing
from provisioner.helm.content import Content
from provisioner.reconcile.target import Target


def holds_the_controller(target: Target) -> bool:
    account = target.own_state.account
    return account is not None and account in target.inventory.current.objects


def how_to_uninstall(target: Target) -> str:
    return f"to remove the controller, run `helm uninstall {target.release_name} -n {target.namespace}`"


def refuse_to_drop_the_controller(content: Content, target: Target) -> None:
    account = target.own_state.account
    if account and holds_the_controller(target) and account not in Listing.of(content.objects, target.namespace):
        raise ProvisionerError(
            f"This bundle installs the controller itself, and the new revision lacks its {account}; correct "
            f"spec.source, or, {how_to_uninstall(target)}"
        )
