"""What the types of a spec share."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from provisioner.api.schema import Schema

DNS_LABEL = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"


class Model(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True)


class Named(Model):
    name: Annotated[str, Schema(max_length=253)] = ""


def with_name(description: str = "", **limits: object) -> Schema:
    """For a `Named` whose name must be given."""
    return Schema(fields={"name": Schema(description, required=True, fields=None, **limits)})
