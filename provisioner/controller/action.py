"""Names that were released here, and have moved."""

from provisioner.api.release import Release
from provisioner.reconcile.release.converge import deploy_verb
from provisioner.reconcile.release.supervise import DEADLINE_GRACE as DEADLINE_GRACE
from provisioner.reconcile.release.supervise import FIRST_LOOK as FIRST_LOOK
from provisioner.reconcile.release.supervise import LONGEST_LINE as LONGEST_LINE
from provisioner.reconcile.release.supervise import PROGRESS_INTERVAL as PROGRESS_INTERVAL
from provisioner.reconcile.release.supervise import log as log


def failure_reason(release: Release | None) -> str:
    return f"{deploy_verb(release)}Failed"
