"""The part of the bundles that one controller serves, chosen by a label selector as kubectl's -l takes it."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass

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

    @classmethod
    def parse(cls, text: str) -> "Shard":
        terms = set()
        for part in re.split(r",(?![^(]*\))", text) if text.strip() else []:
            match = _TERM.fullmatch(part.strip())
            if not match or (match["absent"] and (match["sign"] or match["word"])):
                raise ValueError(f"{part.strip()!r} is not a label selector; write shard=a, shard in (a,b) or !shard")
            values = [match["one"]] if match["sign"] else match["many"].split(",") if match["word"] else []
            negated = bool(match["absent"]) or match["sign"] == "!=" or match["word"] == "notin"
            terms.add(_Term(match["key"], tuple(sorted({each.strip() for each in values})), negated))
        return cls(tuple(sorted(terms)))

    @property
    def name(self) -> str:
        """Of its Lease and its Deployment. Stored, and the same for every spelling of one selector."""
        text = ";".join(f"{each.key} {each.values} {each.negated}" for each in self.terms)
        return "bundle-provisioner" + (f"-{hashlib.sha256(text.encode()).hexdigest()[:8]}" if text else "")

    def serves(self, labels: Mapping[str, str]) -> bool:
        return all(
            (each.key in labels and (not each.values or labels[each.key] in each.values)) != each.negated
            for each in self.terms
        )
