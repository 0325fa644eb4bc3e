"""Names that were released here, and have moved."""

from provisioner.reconcile.release.hooks import LOG_LINES as LOG_LINES
from provisioner.reconcile.release.hooks import LOOK_EVERY as LOOK_EVERY
