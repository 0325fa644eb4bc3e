"""A BundleSet's status as types. Only fleet/report.py makes a new one."""

from typing import Annotated

from provisioner.api.bundle_status import Generation, StatusModel, StoredCondition, Time, Told
from provisioner.api.names import Object
from provisioner.api.schema import Column, Schema


class Summary(StatusModel):
    matched: Annotated[int, Column(20, "Matched", type="integer")] = 0
    ready: Annotated[int, Column(21, "Done", type="integer")] = 0
    progressing: int = 0
    failed: Annotated[int, Column(22, "Failed", type="integer")] = 0
    unreachable: Annotated[int, Column(23, "Unreachable", type="integer")] = 0
    suspended: int = 0
    kept: Annotated[int, Schema("Clusters that no longer match, and still have the bundles.")] = 0


class Cause(StatusModel):
    bundle: Annotated[str, Schema("Absent if it is about the whole cluster.")] = ""
    count: int = 0
    clusters: Annotated[tuple[str, ...], Schema("The first few of them.")] = ()
    reason: str = ""
    message: Annotated[str, Schema("As the first of these clusters words it.")] = ""


class Pin(StatusModel):
    bundle: str = ""
    source: Annotated[str, Schema("A hash of what was resolved.")] = ""
    revision: Annotated[str, Schema("The commit, the chart's version or the image's digest.")] = ""
    digest: Annotated[str, Schema("Of the files.")] = ""
    by_member: Annotated[bool, Schema("The hub lacks the source's Secret, so the first ready cluster decides.")] = False
    refresh: Annotated[str, Schema("With byMember, the request that it answers.")] = ""


class Rollout(StatusModel):
    id: Annotated[str, Schema("It changes with the bundles' specs and content.")] = ""
    generation: Generation = 0
    start_time: Time = ""
    completion_time: Time = ""
    pins: tuple[Pin, ...] = ()
    approved: Annotated[tuple[str, ...], Schema("The stages that have their approval.")] = ()


class StageStatus(StatusModel):
    name: str = ""
    state: Annotated[str, Schema("Waiting, AwaitingApproval, Progressing, Halted, Passed or Empty.")] = ""
    matched: int = 0
    ready: int = 0
    failed: int = 0


class ClusterStatus(StatusModel):
    name: str = ""
    stage: str = ""
    state: str = ""
    reason: str = ""
    message: str = ""


class Answer(StatusModel):
    request: str = ""
    refusal: str = ""


class SetStatus(StatusModel):
    observed_generation: Generation = 0
    conditions: Annotated[
        tuple[StoredCondition, ...],
        Schema(list_type="map", list_keys=["type"]),
        Column(10, "Ready", '[?(@.type=="Ready")].status'),
        Column(60, "Message", '[?(@.type=="Ready")].message'),
    ] = ()
    summary: Summary = Summary()
    causes: Annotated[tuple[Cause, ...], Schema("What is wrong, with equal causes as one. The widest are first.")] = ()
    omitted_causes: int = 0
    rollout: Annotated[Rollout | None, Schema("The content that is being placed, or was placed last.")] = None
    stages: tuple[StageStatus, ...] = ()
    clusters: Annotated[tuple[ClusterStatus, ...], Schema("Those that need attention come first.")] = ()
    omitted_clusters: int = 0
    answers: Annotated[
        tuple[Answer, ...], Schema("To the last requests to approve a stage, or to forget or uninstall a cluster.")
    ] = ()
    last_refresh: Annotated[
        str, Schema("The last value of the annotation core.rukpak.io/refresh that was acted on.")
    ] = ""
    notified: Annotated[tuple[Told, ...], Schema("The last notification for each receiver.")] = ()

    @classmethod
    def of(cls, body: Object) -> "SetStatus":
        return cls.model_validate(body.get("status") or {})

    def condition(self, kind: str) -> StoredCondition | None:
        return next((condition for condition in self.conditions if condition.type == kind), None)

    def as_json(self) -> Object:
        """A count of zero is written out, so that a script can wait for it."""
        fields = self.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        return fields | self.model_dump(mode="json", by_alias=True, include={"conditions", "summary", "stages"})
