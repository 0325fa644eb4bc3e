"""Names that were released here, and have moved."""

from provisioner.cluster.diagnosis.clues import GATHER as GATHER
from provisioner.cluster.diagnosis.clues import Clues as Clues
