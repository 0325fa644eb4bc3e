"""Names that were released here, and have moved."""

from provisioner.reconcile.release.adoption.nodes import RETURN_PATIENCE as RETURN_PATIENCE
from provisioner.reconcile.release.adoption.nodes import SKIPPED as SKIPPED
