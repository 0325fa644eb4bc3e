"""`serviceAccountName`. `Run.cluster` and Helm already act as it; these say clearly when there is none."""

from provisioner.api.errors import ProvisionerError
from provisioner.api.status import INSTALLED
from provisioner.cluster.client import METADATA
from provisioner.controller.action import failure_reason
from provisioner.controller.adoption.progress import Progress
from provisioner.controller.run import Run


async def refuses(run: Run) -> bool:
    """With --require-service-account, a bundle without one gets nothing done and nothing read for it."""
    if run.bundle.user or not run.tools.policy.require_service_account:
        return False
    release, advice = await run.release(), ""
    if run.bundle.deleting:
        touched = release is not None and release.is_ours
        touched = touched or any("revision" in each for each in run.status.fields.get("history", []))
        if not Progress.unfinished(run) and (run.spec.deletion_policy == "Orphan" or not touched):
            return False
        advice = ", or spec.deletionPolicy: Orphan to keep the release"
    message = f"This controller runs with --require-service-account; set spec.serviceAccountName{advice}"
    run.status.set(INSTALLED, False, "UninstallFailed" if advice else failure_reason(release), public=message)
    return True


async def require_existing(run: Run) -> None:
    namespace, name = run.spec.install_namespace, run.spec.service_account_name
    if name and not await run.tools.cluster.get(
        f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}", accept=METADATA
    ):
        raise ProvisionerError(
            f'spec.serviceAccountName: there is no ServiceAccount "{name}" in the namespace {namespace}; create it.'
        )
