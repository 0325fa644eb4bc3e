"""A BundleDeployment's status as types. Only reconcile/report.py makes a new one."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from provisioner.api.adoption import Progress
from provisioner.api.names import Object


class _Model(BaseModel):
    # Fields that a later release has added survive a return to this one.
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, frozen=True, extra="allow")


class StoredCondition(_Model):
    type: str
    status: Literal["True", "False", "Unknown"]
    reason: str
    message: str
    observed_generation: int = 0
    last_transition_time: str


class DeployedRevision(_Model):
    chart: str = ""
    chart_version: str = ""
    app_version: str = ""
    revision: int = 0
    helm_version: str = ""


class HistoryEntry(DeployedRevision):
    time: str = ""
    action: str = ""
    result: Literal["Succeeded", "Failed"] | None = None
    message: str = ""


class Leftovers(_Model):
    kinds: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()


class Rollback(_Model):
    digest: str = ""
    generation: int = 0
    failed_revision: int = 0
    to_revision: int = 0
    cause: str = ""


class BundleStatus(_Model):
    observed_generation: int = 0
    conditions: tuple[StoredCondition, ...] = ()
    resolved_source: dict[str, Any] | None = None
    release: DeployedRevision | None = None
    last_healthy_revision: int = 0
    adoption: Progress | None = None
    leftovers: Leftovers | None = None
    removing: tuple[str, ...] = ()
    last_retry: str = ""
    rollback: Rollback | None = None
    history: tuple[HistoryEntry, ...] = ()

    @classmethod
    def of(cls, body: Object) -> "BundleStatus":
        return cls.model_validate(body.get("status") or {})

    def as_json(self) -> Object:
        conditions = [condition.model_dump(by_alias=True) for condition in self.conditions]
        fields = self.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude={"conditions"})
        return {**fields, "conditions": conditions}
