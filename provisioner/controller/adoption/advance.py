"""Names that were released here, and have moved."""

from provisioner.reconcile.release.adoption.advance import POLL as POLL
from provisioner.reconcile.release.adoption.advance import SLOW_POLL as SLOW_POLL
