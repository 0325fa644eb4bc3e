"""Versions and ranges, with the meaning that Helm gives them. Python's semver libraries follow npm or PEP 440."""

import heapq
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from provisioner.api.errors import SourceError

_LABELS = r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*"
_SUFFIX = rf"(?:-({_LABELS}))?(?:\+{_LABELS})?"
_VERSION = re.compile(rf"v?([0-9]+)(?:\.([0-9]+))?(?:\.([0-9]+))?{_SUFFIX}")
_FULL = re.compile(rf"v?[0-9]+\.[0-9]+\.[0-9]+{_SUFFIX}")
_NUMBER = r"([0-9]+|[xX*])"
_TERM = re.compile(
    rf"(!=|>=|=>|<=|=<|~>|[=<>~^]|)\s*v?{_NUMBER}(?:\.{_NUMBER})?(?:\.{_NUMBER})?{_SUFFIX}(?:\s*,\s*(?=\S)|\s+|$)"
)
_HYPHEN = re.compile(r"(?<![^\s,])([^\s,]+)\s+-\s+(?=\S)")
_LONGEST = 512


class Version(NamedTuple):
    """Tuples sort as versions do."""

    numbers: tuple[int, ...]
    is_release: bool
    labels: tuple[tuple[bool, int, str], ...]


def parse(text: str) -> Version | None:
    match = _VERSION.fullmatch(text) if len(text) <= _LONGEST else None
    return _version([int(number or 0) for number in match.groups()[:3]], match[4]) if match else None


def is_exact(text: str) -> bool:
    return bool(_FULL.fullmatch(text))


def _version(numbers: list[int], prerelease: str | None) -> Version:
    labels = prerelease.split(".") if prerelease else []
    order = tuple((False, int(label), "") if label.isdigit() else (True, 0, label) for label in labels)
    return Version((*numbers, 0, 0, 0)[:3], not labels, order)


@dataclass(frozen=True)
class _Term:
    operator: str
    bound: Version
    given: int  # How many numbers stand before the first wildcard.

    def allows(self, version: Version) -> bool:
        bound, given = self.bound, self.given

        def shares(count: int) -> bool:
            return version.numbers[:count] == bound.numbers[:count]

        match self.operator:
            case "<":
                return version < bound
            case ">=" | "=>":
                return version >= bound
            case ">":
                return version.numbers[:given] > bound.numbers[:given] if given in (1, 2) else version > bound
            case "<=" | "=<":
                return version <= bound if given == 3 else version.numbers[: given or 2] <= bound.numbers[: given or 2]
            case "!=":
                if given in (1, 2):
                    return not shares(given) or (given == 2 and version.labels != bound.labels)
                return version != bound
            case "^":
                first = next((place for place, number in enumerate(bound.numbers, 1) if number), 3)
                return version >= bound and shares(min(first, given or 3))
            case "" | "=" if given == 3:
                return version == bound
        anything = bound.numbers == (0, 0, 0) and given in (0, 3)  # What is left is a tilde, or a wildcard.
        return version >= bound and (anything or shares(min(given, 2)))


class Range:
    def __init__(self, text: str) -> None:
        self.text = text.strip()
        if len(self.text) > _LONGEST:
            raise SourceError(f"the version range is longer than the limit of {_LONGEST} characters.")
        self._choices = [list(self._terms(choice.strip())) for choice in (self.text or "*").split("||")]

    def allows(self, text: str) -> bool:
        version = parse(text)
        return version is not None and any(
            # A pre-release is a candidate only where one is named.
            (version.is_release or not all(term.bound.is_release for term in terms))
            and all(term.allows(version) for term in terms)
            for terms in self._choices
        )

    def choose(self, available: Sequence[str], chart: str) -> str:
        """The version that is written exactly so, or else the newest in the range."""
        if self.text and self.text in available:
            return self.text
        if best := max(_parsed(filter(self.allows, available)), default=None):
            return best[1]
        bound = self._choices[0][0].bound
        below = heapq.nlargest(3, (pair for pair in _parsed(iter(available)) if pair[0] <= bound))
        above = heapq.nsmallest(3, (pair for pair in _parsed(iter(available)) if pair[0] > bound))
        nearest = sorted(below + above)
        if not nearest:
            raise SourceError(f"{chart} has no versions; check the chart's name, or publish one.")
        hint = (
            ""
            if any(version.is_release for version, _ in nearest)
            else " A range takes pre-releases if it names one, as >=0.0.0-0 does."
        )
        raise SourceError(
            f'no version of {chart} matches "{self.text or "*"}"; '
            f"the nearest are {', '.join(text for _, text in nearest)}.{hint}"
        )

    def _terms(self, text: str) -> Iterator[_Term]:
        text, place = _HYPHEN.sub(r">=\1 <=", text), 0
        while match := _TERM.match(text, place):
            parts = [*match.groups()[1:4], None]
            given = next(index for index, part in enumerate(parts) if not (part and part.isdigit()))
            yield _Term(match[1], _version([int(part or 0) for part in parts[:given]], match[5]), given)
            place = match.end()
        if not text or place < len(text):
            raise SourceError(
                f'"{self.text}" is not a version or a range; write one such as 1.2.3, ^1.2, 1.x or ">=1.2 <2".'
            )


def _parsed(texts: Iterator[str]) -> Iterator[tuple[Version, str]]:
    return ((version, text) for text in texts if (version := parse(text)))
