"""Names that were released here, and have moved."""

from provisioner.reconcile.release.removal import log as log
