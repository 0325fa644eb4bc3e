"""The part of the bundles that one controller serves, by class, and by a label selector as kubectl takes it."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass

from provisioner.api.names import CLASSES, Object

_CLASS_PREFIX = "core-rukpak-io-"
_KEY, _VALUE = r"[A-Za-z0-9][\w./-]*", r"[\w.-]*"
_TERM = re.compile(
    rf"(?P<absent>!)?\s*(?P<key>{_KEY})(?:\s*(?P<sign>==?|!=)\s*(?P<one>{_VALUE})|\s+(?P<word>in|notin)\s*\((?P<many>[\w.,\s-]+)\))?"
)


@dataclass(frozen=True, order=True)
class _Term:
    key: str
    values: tuple[str, ...]  # With none, any value will do.
    negated: bool


@dataclass(frozen=True)
class Shard:
    terms: tuple[_Term, ...] = ()
    classes: tuple[str, ...] = ()  # As `parse_classes` gives them. With none, all of ours.

    @classmethod
    def parse(cls, text: str) -> "Shard":
        terms = set()
        for part in re.split(r",(?![^(]*\))", text) if text.strip() else []:
            match = _TERM.fullmatch(part.strip())
            if not match or (match["absent"] and (match["sign"] or match["word"])):
                raise ValueError(f"{part.strip()!r} is not a label selector; write shard=a, shard in (a,b) or !shard")
            values = [match["one"]] if match["sign"] else match["many"].split(",") if match["word"] else []
            negated = bool(match["absent"]) or match["sign"] == "!=" or match["word"] == "notin"
            terms.add(_Term(match["key"], tuple(sorted({value.strip() for value in values})), negated))
        return cls(tuple(sorted(terms)))

    @property
    def name(self) -> str:
        """Of its Lease and its Deployment. Stored, and the same for every spelling of one selector."""
        text = ";".join([*(f"{term.key} {term.values} {term.negated}" for term in self.terms), *self.classes])
        return "bundle-provisioner" + (f"-{hashlib.sha256(text.encode()).hexdigest()[:8]}" if text else "")

    def includes(self, bundle: Object) -> bool:
        name = bundle["spec"]["provisionerClassName"].removeprefix(_CLASS_PREFIX)
        return (not self.classes or name in self.classes) and self.serves(bundle["metadata"].get("labels", {}))

    def serves(self, labels: Mapping[str, str]) -> bool:
        return all(
            (term.key in labels and (not term.values or labels[term.key] in term.values)) != term.negated
            for term in self.terms
        )


def parse_classes(text: str) -> tuple[str, ...]:
    """Short names, in order. All of ours are the same as no choice, and so share its Lease."""
    known = [name.removeprefix(_CLASS_PREFIX) for name in CLASSES]
    chosen = {name.removeprefix(_CLASS_PREFIX) for name in text.lower().replace(",", " ").split()}
    if unknown := sorted(chosen.difference(known)) or ([] if chosen else [text]):
        raise ValueError(f"{unknown[0]!r} is not a provisioner class; choose from {', '.join(known)}")
    return () if len(chosen) == len(known) else tuple(sorted(chosen))
