"""Reads `spec.patches` into steps that each have a target, and says what is wrong with one in its own terms."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from provisioner.api import kubeyaml, manifests, yaml_limits
from provisioner.api.errors import ContentError
from provisioner.api.manifests import Ref
from provisioner.api.patch_spec import Patch, PatchOptions, PatchTarget

_NEEDS = {"add": "value", "replace": "value", "test": "value", "move": "from", "copy": "from", "remove": "path"}
_IDENTITY = ("", "/kind", "/metadata", "/metadata/name", "/metadata/namespace")


@dataclass(frozen=True)
class Step:
    index: int  # In spec.patches. An entry without a target has a step for each of its documents.
    target: PatchTarget
    text: str
    options: PatchOptions
    content: Any  # A list for JSON 6902, and a mapping for a strategic merge.

    @property
    def field(self) -> str:
        return f"spec.patches[{self.index}]"

    @property
    def is_json(self) -> bool:
        return isinstance(self.content, list)

    @property
    def may_rename(self) -> bool:
        """kustomize then corrects the references in other objects too."""
        if self.is_json:
            return any(operation["path"] in _IDENTITY for operation in self.content)
        return self.options.allow_name_change or self.options.allow_kind_change

    def may_match(self, ref: Ref) -> bool:
        """Only a plain word is judged here, and a regular expression is left to kustomize."""
        pairs = (self.target.kind, ref.kind), (self.target.name, ref.name or self.target.name)
        return all(pattern == text or not pattern.replace("-", "").isalnum() for pattern, text in pairs)

    def secrets(self) -> Iterator[str]:
        if self.is_json and self.target.kind == "Secret":
            values = [operation.get("value") for operation in self.content if _is_about_data(operation["path"])]
        elif not self.is_json and "Secret" in (self.target.kind, self.content.get("kind")):
            values = [self.content.get("data"), self.content.get("stringData")]
        else:
            values = []
        return (form for text in kubeyaml.texts(values) for form in manifests.with_decoded(text))


@lru_cache(maxsize=256)
def read(patches: Sequence[Patch]) -> tuple[Step, ...]:
    """Raises ContentError, which quotes no value."""
    return tuple(step for index, patch in enumerate(patches) for step in _steps(index, patch))


def _steps(index: int, patch: Patch) -> Iterator[Step]:
    field, text = f"spec.patches[{index}]", patch.patch.removeprefix("\ufeff")
    try:
        with yaml_limits.naming(f"{field}.patch"):
            kubeyaml.load_all(text.encode())  # The whole text, so that an error has its line.
            parts = [(part.text, kubeyaml.load_all(part.text.encode())) for part in manifests.split(f"---\n{text}")]
    except ValueError as error:
        raise ContentError(f"{field}.patch is not valid YAML or JSON {error}; correct it.") from None
    documents = [(part, content) for part, contents in parts for content in contents if content is not None]
    if not documents:
        raise ContentError(f"{field}.patch is empty; write a patch, or remove the entry.")
    if patch.target and documents[1:]:
        raise ContentError(f"{field} has a target and several documents; give each document an entry of its own.")
    for number, (part, content) in enumerate(documents, 1):
        part += "#" * (number < len(documents))  # kustomize trims a patch, and so a block at its very end.
        if isinstance(content, list):
            _check_operations(field, content, patch)
        elif not isinstance(content, dict):
            raise ContentError(
                f"{field}.patch is neither a part of an object nor a list of operations; write the patch itself, "
                "and not the name of a file."
            )
        elif "op" in content and "path" in content:
            raise ContentError(f"{field}.patch is one operation; make it a list, by writing `- op:`.")
        elif not (content.get("kind") and Ref.of(content).name):
            raise ContentError(
                f"{field}.patch needs a kind and a metadata.name; add them. With a target, any name will do."
            )
        yield Step(index, patch.target or _own_target(Ref.of(content)), part, patch.options, content)


def _check_operations(field: str, operations: list[Any], patch: Patch) -> None:
    if not patch.target:
        raise ContentError(f"{field} is a JSON 6902 patch, which names no object; add a target with its kind and name.")
    if not operations:
        raise ContentError(f"{field}.patch has no operations; write one, or remove the entry.")
    for number, operation in enumerate(operations, 1):
        where = f"{field}.patch: operation {number}"
        if not isinstance(operation, dict) or str(operation.get("op")) not in _NEEDS:
            raise ContentError(f"{where} needs an `op` that is one of {', '.join(_NEEDS)}.")
        if not isinstance(path := operation.get("path"), str) or path[:1] not in ("", "/"):
            raise ContentError(f"{where} needs a `path` that is a JSON pointer, such as /spec/replicas.")
        if (needed := _NEEDS[operation["op"]]) not in operation:
            raise ContentError(f"{where} is `{operation['op']}`, and needs a `{needed}`.")


def _own_target(ref: Ref) -> PatchTarget:
    """A chart's objects often name no namespace. With a target, a patch finds them whether or not it names one."""
    fields = {"version": ref.api_version.rpartition("/")[2], "kind": ref.kind, "name": ref.name}
    patterns = {key: _literal(text) for key, text in (fields | {"namespace": ref.namespace}).items()}
    return PatchTarget.model_validate(patterns | {"group": _literal(ref.group) or ("()" if ref.api_version else "")})


def _literal(text: str) -> str:
    return re.sub(r"[][\\.+*?(){}|^$]", r"\\\g<0>", text)


def _is_about_data(path: str) -> bool:
    return path.split("/")[1:2] in ([], ["data"], ["stringData"])
