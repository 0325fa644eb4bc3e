"""Names that were released here, and have moved."""

from provisioner.reconcile.journal import log as log
from provisioner.reconcile.policy import Policy as Policy
