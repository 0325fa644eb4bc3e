"""Names that were released here, and have moved."""

from provisioner.reconcile.release.leftovers import log as log
