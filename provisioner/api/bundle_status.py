"""A BundleDeployment's status as types. Only reconcile/report.py makes a new one."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from provisioner.api.adoption import Progress
from provisioner.api.failures import Failure
from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.schema import Column, Schema

Generation = Annotated[int, Schema(format="int64")]
Time = Annotated[str, Schema(format="date-time")]
RevisionHealth = Literal["Progressing", "Healthy", "NeverHealthy", "Degraded"]


class StatusModel(BaseModel):
    # Fields that a later release has added survive a return to this one.
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, frozen=True, extra="allow")


class StoredCondition(StatusModel):
    type: Annotated[str, Schema(max_length=316)]
    status: Literal["True", "False", "Unknown"]
    reason: Annotated[str, Schema(max_length=1024)]
    message: Annotated[str, Schema(max_length=32768)]
    observed_generation: Generation = 0
    last_transition_time: Time


class DeployedRevision(StatusModel):
    chart: str = ""
    chart_version: str = ""
    app_version: str = ""
    revision: int = 0
    helm_version: str = ""


class HistoryEntry(DeployedRevision):
    time: Time = ""
    action: str = ""
    result: Literal["Succeeded", "Failed"] | None = None
    message: str = ""
    generation: Generation = 0
    trigger: str = ""
    source: str = ""
    source_digest: str = ""
    attempts: int = 1
    first_time: Time = ""
    health: RevisionHealth | None = None
    health_message: str = ""


class Leftovers(StatusModel):
    kinds: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()

    @property
    def kept_refs(self) -> list[Ref]:
        """`kept` has `Kind namespace/name`, and `kinds` has `apiVersion Kind`."""
        versions = {kind: api_version for api_version, _, kind in (text.partition(" ") for text in self.kinds)}
        places = ((kind, *place.rpartition("/")) for kind, _, place in (text.partition(" ") for text in self.kept))
        return [Ref(versions.get(kind, "v1"), kind, namespace, name) for kind, namespace, _, name in places]


class Rollback(StatusModel):
    digest: str = ""
    generation: Generation = 0
    failed_revision: int = 0
    to_revision: int = 0
    cause: str = ""


class Hold(StatusModel):
    to_revision: int = 0
    from_revision: int = 0  # The latest one when the user asked.
    generation: Generation = 0
    spec_digest: str = ""
    time: str = ""


class RollbackAnswer(StatusModel):
    LONGEST: ClassVar = 256

    request: str = ""
    refusal: str = ""


class PendingPlan(StatusModel):
    """Objects are named as `Kind namespace/name`."""

    id: str = ""
    chart: str = ""
    chart_version: str = ""
    create: tuple[str, ...] = ()
    change: tuple[str, ...] = ()
    recreate: tuple[str, ...] = ()
    delete: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    omitted: Annotated[int, Schema("How many names did not fit into create, change and keep.")] = 0
    hooks: tuple[str, ...] = ()
    refusals: Annotated[tuple[str, ...], Schema("What the server or the controller would refuse.")] = ()
    notes: tuple[str, ...] = ()


class Approval(StatusModel):
    id: str = ""
    delete: tuple[str, ...] = ()
    recreate: tuple[str, ...] = ()


class Attempted(StatusModel):
    source_digest: str = ""
    chart_version: str = ""


class EarlierSource(StatusModel):
    revision: str = ""
    digest: str = ""
    generation: Generation = 0


class Told(StatusModel):
    """The last message for one receiver of notifications."""

    receiver: str = ""  # A short, slow hash of its URL.
    state: str = ""
    time: Time = ""
    delivered: bool = False
    relapses: int = 0


class BundleStatus(StatusModel):
    observed_generation: Generation = 0
    conditions: Annotated[
        tuple[StoredCondition, ...],
        Schema(list_type="map", list_keys=["type"]),
        Column(10, "Ready", '[?(@.type=="Ready")].status'),
        Column(20, "Install State", '[?(@.type=="Installed")].reason'),
        Column(60, "Message", '[?(@.type=="Ready")].message'),
    ] = ()
    resolved_source: Annotated[
        dict[str, Any] | None, Schema("spec.source as it was last fetched, with the digest of its files.")
    ] = None
    earlier_sources: Annotated[
        tuple[EarlierSource, ...], Schema("The last commits, versions or images that the source has moved on from.")
    ] = ()
    unusable_source: Annotated[
        str, Schema("The commit, version or image that the source has now, if its files could not be had.")
    ] = ""
    attempted: Annotated[Attempted | None, Schema("The content that the condition Installed speaks of.")] = None
    release: Annotated[
        DeployedRevision | None,
        Schema("The deployed revision."),
        Column(30, "Chart", ".chart"),
        Column(40, "Version", ".chartVersion"),
    ] = None
    last_healthy_revision: Annotated[
        int, Schema("The latest revision that was seen healthy. A rollback goes there.")
    ] = 0
    failures: Annotated[
        tuple[Failure, ...], Schema("The failures that stay in view until there is evidence that they are over.")
    ] = ()
    adoption: Annotated[Progress | None, Schema("What was there before, and how far its takeover has come.")] = None
    leftovers: Annotated[
        Leftovers | None,
        Schema("The kinds of the objects that only other revisions than the deployed one have, and which were kept."),
    ] = None
    removing: Annotated[tuple[str, ...], Schema("The kinds whose objects a deletion waits for.")] = ()
    last_retry: Annotated[str, Schema("The last value of the annotation core.rukpak.io/retry that was acted on.")] = ""
    rollback: Annotated[
        Rollback | None, Schema("The spec that failed and was rolled back. It is not tried again by itself.")
    ] = None
    hold: Annotated[Hold | None, Schema("A user's rollback. It holds until the spec changes, or the user resumes.")] = (
        None
    )
    plan: Annotated[
        PendingPlan | None,
        Schema("What waits for approval. Its id in the annotation core.rukpak.io/approve gives that."),
    ] = None
    approval: Annotated[Approval | None, Schema("The plan that was approved last, and what it may destroy.")] = None
    last_rollback: Annotated[
        RollbackAnswer | None, Schema("The answer to the last value of the annotation core.rukpak.io/rollback.")
    ] = None
    last_refresh: Annotated[
        str, Schema("The last value of the annotation core.rukpak.io/refresh that was acted on.")
    ] = ""
    history: Annotated[
        tuple[HistoryEntry, ...], Schema("The last ten actions, newest first. Failed retries fold into one.")
    ] = ()
    notified: Annotated[tuple[Told, ...], Schema("The last notification for each receiver.")] = ()

    @classmethod
    def of(cls, body: Object) -> "BundleStatus":
        return cls.model_validate(body.get("status") or {})

    def as_json(self) -> Object:
        conditions = [condition.model_dump(by_alias=True) for condition in self.conditions]
        fields = self.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude={"conditions"})
        return {**fields, "conditions": conditions}
