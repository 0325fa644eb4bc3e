"""Names that were released here, and have moved."""

from provisioner.reconcile.order import RECHECK as RECHECK
from provisioner.reconcile.order import SETTLE as SETTLE
