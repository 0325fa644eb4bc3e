"""Names that were released here, and have moved."""

from provisioner.reconcile.release.adoption.abandon import Next as Next
