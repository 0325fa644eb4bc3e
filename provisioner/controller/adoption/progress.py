"""Names that were released here, and have moved."""

from provisioner.api.adoption import Entry as Entry
from provisioner.api.adoption import Progress as Progress
from provisioner.api.adoption import Step as Step
