"""Names that were released here, and have moved."""

from provisioner.reconcile.checks.gates import FIRST_LOOK as FIRST_LOOK
