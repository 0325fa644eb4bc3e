"""Pods and their templates, as selectors see them. Pure."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.text import interned
from provisioner.cluster.references import fields, kinds, spelling
from provisioner.cluster.references.kinds import Kind

CONTAINERS = "initContainers|containers[]"
# Kubernetes adds these to the pods, so no template has them.
_ADDED_LABELS = {
    "Deployment": ("pod-template-hash",),
    "DaemonSet": ("controller-revision-hash", "pod-template-generation"),
    "StatefulSet": ("controller-revision-hash", "statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index"),
    "Job": ("batch.kubernetes.io/job-completion-index",),
    "CronJob": ("job-name", "batch.kubernetes.io/job-name", "batch.kubernetes.io/job-completion-index"),
}
_QUERIES = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}


@dataclass(frozen=True, slots=True)
class PodTemplate:
    ref: Ref
    labels: Mapping[str, str]
    ports: frozenset[tuple[str, str]]  # The name and the protocol of those that have a name.
    asks_for_sidecar: bool

    @classmethod
    def of(cls, ref: Ref, body: Object) -> "PodTemplate":
        at = kinds.POD_TEMPLATES[Kind.of(ref)]
        labels, annotations = (fields.first(body, f"{at}metadata.{marks}") or {} for marks in ("labels", "annotations"))
        names = fields.find(body, f"{at}spec.{CONTAINERS}.ports[].name")
        ports = frozenset((name.value, name.holder.get("protocol", "TCP")) for name in names)
        return cls(ref, interned(labels), ports, any("inject" in key for key in (*labels, *annotations)))


class Term(NamedTuple):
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

    def admits(self, template: PodTemplate) -> bool:
        if self.key in _ADDED_LABELS.get(template.ref.kind, ()):
            names = [value.rpartition("-")[0] for value in self.values]
            return not (self.key.endswith("/pod-name") and self.operator == "In") or template.ref.name in names
        value = template.labels.get(self.key)
        is_there = value in self.values if self.operator in ("In", "NotIn") else value is not None
        return is_there == (self.operator in ("In", "Exists"))

    def misspelt_label(self, template: PodTemplate) -> str | None:
        """The key of the template's label that this would match but for a slip."""
        for key, value in template.labels.items() if self.operator == "In" else ():
            if key == self.key and any(spelling.is_misspelling(value, wanted) for wanted in self.values):
                return key
            if value in self.values and spelling.is_misspelling(key, self.key):
                return key
        return None


@dataclass(frozen=True)
class Selector:
    terms: tuple[Term, ...]

    @classmethod
    def of(cls, selector: Object, *, is_plain: bool = False) -> "Selector":
        labels = selector if is_plain else selector.get("matchLabels") or {}
        expressions = () if is_plain else selector.get("matchExpressions") or ()
        terms = [Term(key, "In", (value,)) for key, value in sorted(labels.items())]
        terms += [Term(term["key"], term["operator"], tuple(term.get("values") or ())) for term in expressions]
        return cls(tuple(terms))

    def __str__(self) -> str:
        return ",".join(map(str, self.terms))

    @property
    def is_catch_all(self) -> bool:
        """It asks for no label, and so means whatever pods there may be."""
        return not any(term.operator in ("In", "Exists") for term in self.terms)

    def unmet(self, template: PodTemplate) -> list[Term]:
        return [term for term in self.terms if not term.admits(template)]

    def is_misspelling_of(self, template: PodTemplate) -> bool:
        unmet = self.unmet(template)
        return len(unmet) == 1 and bool(unmet[0].misspelt_label(template))

    def distance(self, template: PodTemplate) -> tuple[int, int, int, int]:
        unmet, labels = self.unmet(template), template.labels
        slips = sum(bool(term.misspelt_label(template)) for term in unmet)
        near = sum(bool(spelling.nearest(labels.get(term.key, ""), term.values)) for term in unmet)
        return len(unmet), -slips, -near, sum(term.key not in labels for term in unmet)

    def difference(self, template: PodTemplate) -> str:
        parts = []
        for term in self.unmet(template):
            same_value = (key for key, value in template.labels.items() if value in term.values)
            key = term.key if term.key in template.labels else term.misspelt_label(template) or next(same_value, None)
            parts.append(f"{key}={template.labels[key]}" if key else f"no label {term.key}")
        return " and ".join(parts)
