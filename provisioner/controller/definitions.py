"""Names that were released here, and have moved."""

from provisioner.reconcile.release.crds import KIND as KIND
from provisioner.reconcile.release.crds import Updates as Updates
