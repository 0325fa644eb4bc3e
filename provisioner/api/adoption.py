"""`status.adoption`: what was in the cluster before a bundle, and how far its takeover has come."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from provisioner.api.manifests import Ref
from provisioner.api.schema import Schema

Step = Literal["Waiting", "HandingOver", "Switching", "Retired", "Absent", "Kept"]
_OPTIONAL_IN_CRD = Schema(required=False)


class _Model(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)


class Entry(_Model):
    api_version: Annotated[str, _OPTIONAL_IN_CRD]
    kind: Annotated[str, _OPTIONAL_IN_CRD]
    namespace: str = ""
    name: Annotated[str, _OPTIONAL_IN_CRD]
    uid: str = ""
    marked: bool = False  # We put the ownership labels and annotations on it, so we may take them off again.
    step: Step | None = None  # Only a replaced object has one.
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
    phase: Annotated[Literal["Adopting", "Replacing", "Complete"], _OPTIONAL_IN_CRD]
    # What there was when the adoption began.
    release: Annotated[Literal["New", "MadeByHand", "Ours"], _OPTIONAL_IN_CRD]
    adopted: list[Entry] = []
    replaced: list[Entry] = []

    def entry(self, ref: Ref) -> Entry | None:
        return next((entry for entry in self.adopted + self.replaced if entry.ref.identity == ref.identity), None)
