"""Pods and their templates, as selectors see them. Pure."""

from collections.abc import Mapping
from dataclasses import dataclass

from provisioner.api.interning import interned
from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.selector import Term, label_query, terms_of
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


@dataclass(frozen=True)
class PodSelector:
    terms: tuple[Term, ...]

    @classmethod
    def of(cls, selector: Object, *, is_plain: bool = False) -> "PodSelector":
        return cls(terms_of(selector, is_plain=is_plain))

    def __str__(self) -> str:
        return label_query(self.terms)

    @property
    def is_catch_all(self) -> bool:
        """It asks for no label, and so means whatever pods there may be."""
        return not any(term.operator in ("In", "Exists") for term in self.terms)

    def unmet(self, template: PodTemplate) -> list[Term]:
        return [term for term in self.terms if not _admits(term, template)]

    def is_misspelling_of(self, template: PodTemplate) -> bool:
        unmet = self.unmet(template)
        return len(unmet) == 1 and bool(_misspelt_label(unmet[0], template))

    def distance(self, template: PodTemplate) -> tuple[int, int, int, int]:
        unmet, labels = self.unmet(template), template.labels
        slips = sum(bool(_misspelt_label(term, template)) for term in unmet)
        near = sum(bool(spelling.nearest(labels.get(term.key, ""), term.values)) for term in unmet)
        return len(unmet), -slips, -near, sum(term.key not in labels for term in unmet)

    def difference(self, template: PodTemplate) -> str:
        parts = []
        for term in self.unmet(template):
            same_value = (key for key, value in template.labels.items() if value in term.values)
            key = term.key if term.key in template.labels else _misspelt_label(term, template) or next(same_value, None)
            parts.append(f"{key}={template.labels[key]}" if key else f"no label {term.key}")
        return " and ".join(parts)


def _admits(term: Term, template: PodTemplate) -> bool:
    if term.key in _ADDED_LABELS.get(template.ref.kind, ()):
        names = [value.rpartition("-")[0] for value in term.values]
        return not (term.key.endswith("/pod-name") and term.operator == "In") or template.ref.name in names
    return term.is_met(template.labels)


def _misspelt_label(term: Term, template: PodTemplate) -> str | None:
    """The key of the template's label that the term would match but for a slip."""
    for key, value in template.labels.items() if term.operator == "In" else ():
        if key == term.key and any(spelling.is_misspelling(value, wanted) for wanted in term.values):
            return key
        if value in term.values and spelling.is_misspelling(key, term.key):
            return key
    return None
