"""What an object of either of our kinds has, as the API server returned it."""

from dataclasses import dataclass
from typing import ClassVar, TypeVar

from pydantic import BaseModel, ValidationError

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import Object

_Spec = TypeVar("_Spec", bound=BaseModel)


@dataclass(frozen=True)
class Stored:
    kind: ClassVar[str]
    collection: ClassVar[str]

    body: Object

    @property
    def name(self) -> str:
        return str(self.body["metadata"]["name"])

    @property
    def path(self) -> str:
        return f"{self.collection}/{self.name}"

    @property
    def uid(self) -> str:
        return str(self.body["metadata"]["uid"])

    @property
    def generation(self) -> int:
        return int(self.body["metadata"]["generation"])

    @property
    def deleting(self) -> bool:
        return "deletionTimestamp" in self.body["metadata"]

    @property
    def finalizers(self) -> list[str]:
        return list(self.body["metadata"].get("finalizers", []))

    @property
    def annotations(self) -> dict[str, str]:
        return dict(self.body["metadata"].get("annotations", {}))

    def _read_spec(self, model: type[_Spec]) -> _Spec:
        try:
            return model.model_validate(self.body["spec"])
        except ValidationError as error:
            causes = [f"spec.{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()]
            raise ProvisionerError("; ".join(causes)) from error
