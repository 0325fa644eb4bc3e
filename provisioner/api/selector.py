"""Selectors: as Kubernetes' own objects write them, and as a query for the API server."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, ClassVar, Literal, NamedTuple

from provisioner.api.model import Model
from provisioner.api.names import Object
from provisioner.api.schema import Rule, Schema

_NAME = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_KEY = re.compile(rf"(?:[a-z0-9](?:[-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_NAME}")
_VALUE = re.compile(f"(?:{_NAME})?")
_ADVICE = "up to 63 letters, digits, dashes, dots and underscores, with a letter or digit at each end"
_QUERIES = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}


def label_fault(key: str, value: str = "") -> str:
    """Why no object can have this label. Empty if one can."""
    if not _KEY.fullmatch(key):
        return f"{key[:80]!r} is not a label's key; write {_ADVICE}, perhaps after a prefix such as example.com/"
    return "" if _VALUE.fullmatch(value) else f"{value[:80]!r} is not a label's value; write {_ADVICE}"


class Term(NamedTuple):
    """One demand on an object's labels."""

    key: str
    operator: str
    values: tuple[str, ...]

    def __str__(self) -> str:
        """As the API server takes it."""
        if self.is_equality:
            return f"{self.key}={self.values[0]}"
        return _QUERIES[self.operator].format(self.key, ",".join(self.values))

    @property
    def is_equality(self) -> bool:
        return self.operator == "In" and len(self.values) == 1

    def is_met(self, labels: Mapping[str, str]) -> bool:
        has = self.key in labels and (not self.values or labels[self.key] in self.values)
        return has == (self.operator in ("In", "Exists"))


def terms_of(selector: Object, *, is_plain: bool = False) -> tuple[Term, ...]:
    """Of a live object's selector. A plain one, such as a Service's, is only a mapping of labels."""
    labels = selector if is_plain else selector.get("matchLabels") or {}
    expressions = () if is_plain else selector.get("matchExpressions") or ()
    terms = [Term(key, "In", (value,)) for key, value in sorted(labels.items())]
    terms += [Term(term["key"], term["operator"], tuple(term.get("values") or ())) for term in expressions]
    return tuple(terms)


def label_query(terms: Iterable[Term]) -> str:
    return ",".join(map(str, terms))


def field_query(field: str, value: str) -> str:
    """The value is escaped, since a name may hold a comma."""
    return field + "=" + re.sub(r"[\\,=]", r"\\\g<0>", value)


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
        return Term(self.key, self.operator, self.values).is_met(labels)


class Selector(Model):
    """In a spec of ours."""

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
