"""Rules that a chart declares in annotations, about objects that are not its own."""

from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import ConfigDict, TypeAdapter, ValidationError

from provisioner.api import kubeyaml, manifests
from provisioner.api.manifests import Ref
from provisioner.api.model import Model
from provisioner.api.names import GROUP

NEEDED_WHILE = f"{GROUP}/needed-while"  # A deletion waits while an object matches.
WARN_WHILE = f"{GROUP}/warn-while"  # Each object that matches is a warning.
MOST_RULES = 8  # For each of the two.


class Rule(Model):
    model_config = ConfigDict(extra="forbid")

    api_version: str
    kind: str
    namespace: str = ""  # The default is installNamespace, and * means all.
    label_selector: str = ""
    expression: str = "true"  # CEL over `object`.
    message: str = ""  # CEL that gives text. The default names the object.


@dataclass(frozen=True)
class Declared:
    rules: tuple[Rule, ...] = ()
    mistakes: tuple[str, ...] = ()


def read(manifest: str, annotation: str) -> Declared:
    rules: list[Rule] = []
    mistakes = []
    for ref, text in _annotated(manifest, annotation):
        where = f"{ref}: the annotation {annotation}"
        try:
            rules += [
                rule
                for listed in kubeyaml.load_all(str(text).encode())
                for rule in _RULES.validate_python(listed or [])
            ]
        except ValidationError as error:
            fault = error.errors()[0]
            mistakes.append(
                f"{where} must be a list of rules; at {'.'.join(map(str, fault['loc'])) or 'its top'}: {fault['msg']}"
            )
        except ValueError as error:
            mistakes.append(f"{where} is not valid YAML {error}")
    distinct = tuple(dict.fromkeys(rules))
    if distinct[MOST_RULES:]:
        mistakes.append(f"{annotation} has {len(distinct)} rules, and only the first {MOST_RULES} count")
    return Declared(distinct[:MOST_RULES], tuple(mistakes))


def _annotated(manifest: str, annotation: str) -> Iterator[tuple[Ref, object]]:
    for text in (text for text in manifests.texts_of(manifest) if annotation in text):
        for body in manifests.Document(text).bodies():
            metadata = body.get("metadata")
            annotations = metadata.get("annotations") if isinstance(metadata, dict) else None
            if isinstance(annotations, dict) and annotation in annotations:
                yield Ref.of(body), annotations[annotation]


_RULES = TypeAdapter(list[Rule])
