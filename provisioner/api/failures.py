"""`status.failures`: what has failed and is not yet shown to be over. The cluster's own evidence does not last."""

from enum import StrEnum
from typing import Annotated

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from provisioner.api.schema import Schema


class Stage(StrEnum):
    """Where something failed, which decides what shows that it is over."""

    REPORTED = "Reported"  # Only an Event tells of it, and not a pod's.
    SCHEDULING = "Scheduling"
    PREPARING = "Preparing"  # A pod's volumes and network.
    STARTING = "Starting"
    RUNNING = "Running"
    SERVING = "Serving"
    FINISHED = "Finished"  # A Job has given up.


class Failure(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, frozen=True)

    object: str = ""
    version: Annotated[str, Schema("What it applies to: a digest of the pod template, or a Job's revision.")] = ""
    stage: str = ""
    cause: str = ""
    proof_seconds: Annotated[int, Schema("How long the pods must run well before it counts as over.")] = 0
