"""Names that were released here, and have moved."""

from provisioner.reconcile.checks.repairs import Repairs as Repairs
