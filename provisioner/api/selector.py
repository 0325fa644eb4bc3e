"""A label selector, as Kubernetes' own objects write it."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, ClassVar, Literal

from provisioner.api.model import Model
from provisioner.api.schema import Rule, Schema

_NAME = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_KEY = re.compile(rf"(?:[a-z0-9](?:[-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_NAME}")
_VALUE = re.compile(f"(?:{_NAME})?")
_ADVICE = "up to 63 letters, digits, dashes, dots and underscores, with a letter or digit at each end"


def label_fault(key: str, value: str = "") -> str:
    """Why no object can have this label. Empty if one can."""
    if not _KEY.fullmatch(key):
        return f"{key[:80]!r} is not a label's key; write {_ADVICE}, perhaps after a prefix such as example.com/"
    return "" if _VALUE.fullmatch(value) else f"{value[:80]!r} is not a label's value; write {_ADVICE}"


class Requirement(Model):
    key: Annotated[str, Schema(max_length=317)]
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: tuple[str, ...] = ()

    crd_rules: ClassVar = [
        Rule(
            "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
            "list values for In and NotIn, and none for Exists and DoesNotExist",
        )
    ]

    def is_met(self, labels: Mapping[str, str]) -> bool:
        has = self.key in labels and (not self.values or labels[self.key] in self.values)
        return has == (self.operator in ("In", "Exists"))


class Selector(Model):
    match_labels: dict[str, str] = {}  # noqa: RUF012 - pydantic copies it.
    match_expressions: Annotated[tuple[Requirement, ...], Schema(max_items=16)] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        has_labels = all(labels.get(key) == value for key, value in self.match_labels.items())
        return has_labels and all(requirement.is_met(labels) for requirement in self.match_expressions)

    def faults(self, field: str) -> Iterator[str]:
        """Such a selector would match nothing, or with NotIn everything, and nobody would learn why."""
        pairs = [("matchLabels", key, value) for key, value in self.match_labels.items()]
        for index, requirement in enumerate(self.match_expressions):
            pairs += [(f"matchExpressions[{index}]", requirement.key, value) for value in requirement.values or [""]]
        return (f"{field}.{part}: {fault}" for part, key, value in pairs if (fault := label_fault(key, value)))
