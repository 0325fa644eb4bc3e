"""Names that were released here, and have moved."""

from provisioner.cluster.installed import Installed as Installed
from provisioner.cluster.installed import fingerprint as fingerprint
