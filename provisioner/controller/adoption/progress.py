"""`status.adoption` as types."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from provisioner.api.manifests import Ref
from provisioner.controller.run import Run

Step = Literal["Waiting", "HandingOver", "Switching", "Retired", "Absent", "Kept"]


class _Model(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)


class Entry(_Model):
    api_version: str
    kind: str
    namespace: str = ""
    name: str
    uid: str = ""
    marked: bool = False  # Its ownership labels and annotations are ours to take off again.
    step: Step | None = None  # For a replaced object.
    successor: str = ""  # NAMESPACE/NAME of the DaemonSet that takes its nodes.

    @classmethod
    def of(cls, ref: Ref, uid: str, *, marked: bool = False, step: Step | None = None) -> "Entry":
        return cls(
            api_version=ref.api_version,
            kind=ref.kind,
            namespace=ref.namespace,
            name=ref.name,
            uid=uid,
            marked=marked,
            step=step,
        )

    @property
    def ref(self) -> Ref:
        return Ref(self.api_version, self.kind, self.namespace, self.name)

    @property
    def is_done(self) -> bool:
        return self.step in ("Retired", "Absent", "Kept")


class Progress(_Model):
    phase: Literal["Adopting", "Replacing", "Complete"]
    release: Literal["New", "MadeByHand", "Ours"]  # What there was when the adoption began.
    adopted: list[Entry] = Field(default_factory=list)
    replaced: list[Entry] = Field(default_factory=list)

    @classmethod
    def read(cls, run: Run) -> "Progress | None":
        stored = run.status.fields.get("adoption")
        return cls.model_validate(stored) if stored else None

    @classmethod
    def unfinished(cls, run: Run) -> "Progress | None":
        progress = cls.read(run)
        return progress if progress and progress.phase != "Complete" else None

    def entry(self, ref: Ref) -> Entry | None:
        return next((each for each in self.adopted + self.replaced if each.ref.identity == ref.identity), None)

    async def save(self, run: Run) -> None:
        run.status.fields["adoption"] = self.model_dump(by_alias=True, exclude_defaults=True)
        await run.write_status()
