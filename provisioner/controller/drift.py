"""Names that were released here, and have moved."""

from provisioner.reconcile.checks.drift import RETRY_SECONDS as RETRY_SECONDS
from provisioner.reconcile.results import Problem as Problem
