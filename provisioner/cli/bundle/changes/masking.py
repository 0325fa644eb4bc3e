"""Hides secrets in the two sides of a diff, and keeps a change of one visible. No I/O.

It works on data and not on the printed lines, where YAML's quoting and indentation would disguise a secret.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from provisioner.api.redaction import MASK, SHORTEST_INSIDE_A_WORD, Redactor

Place = tuple[object, ...]

_SECRET_FIELDS = ("data", "stringData")
_SECRET_NAME = re.compile(r"(password|passwd|passphrase|token|(api|access|secret|private)[-_]?key)$", re.IGNORECASE)


class Secrets(Redactor):
    """A redactor that also remembers what it was taught."""

    def __init__(self) -> None:
        super().__init__()
        self.values: set[str] = set()

    def learn(self, secrets: Iterable[str]) -> None:
        secrets = set(secrets)
        self.values |= secrets
        super().learn(secrets)


def secret_values(sides: Collection[Any], secrets: Secrets) -> set[str]:
    """The chart values that go into a Secret, are part of one, or are named like a password, on either side.

    The other side's value counts too: it may never have been rendered, if Helm failed or the bundle was suspended.
    """
    found = [(place, str(value)) for side in sides for place, value in _leaves(side) if _can_be_secret(value)]

    def is_secret(place: Place, text: str) -> bool:
        if text in secrets.values or (place and _SECRET_NAME.search(str(place[-1]))):
            return True
        return len(text) >= SHORTEST_INSIDE_A_WORD and any(text in secret for secret in secrets.values)

    places = {place for place, text in found if is_secret(place, text)}
    return {text for place, text in found if place in places}


def public_values(old: Any, plain: Any, secret: Any) -> set[str]:
    """Of a revision's values, those at places that only layers without secrets set now, such as an image's tag."""
    places = {place for place, _ in _leaves(plain)} - {place for place, _ in _leaves(secret)}
    places = {place for place in places if place and not _SECRET_NAME.search(str(place[-1]))}
    texts = [(place in places, str(value)) for place, value in _leaves(old)]
    return {text for is_public, text in texts if is_public} - {text for is_public, text in texts if not is_public}


def mask(value: Any, other: Any, word: str, redact: Redactor) -> Any:
    """One side. Where only a secret sets it apart from the other side, the mask says `word`: old or new."""
    counterparts, marked = dict(_leaves(other)), f"{MASK[:-1]}, {word}]"
    is_secret = isinstance(value, dict) and value.get("kind") == "Secret"

    def walk(node: Any, place: Place) -> Any:
        if isinstance(node, dict):
            masked: dict[str, Any] = {}
            for key, child in node.items():
                name = redact(key)
                while name in masked:
                    name += "'"
                masked[name] = walk(child, (*place, key))
            return masked
        if isinstance(node, list):
            return [walk(child, (*place, key)) for key, child in _keyed(node)]
        counterpart = counterparts.get(place, node)
        if is_secret and place[0] in _SECRET_FIELDS:
            return MASK if counterpart == node else marked
        if not _can_be_secret(node) or (text := redact(str(node))) == str(node):
            return node
        return _mark_changes(str(node), text, str(counterpart), marked, redact)

    return walk(value, ())


def _mark_changes(raw: str, text: str, counterpart: str, marked: str, redact: Redactor) -> str:
    other_text = redact(counterpart)
    lines, raw_lines = text.split("\n"), raw.split("\n")
    if len(lines) != len(raw_lines):  # A secret spans lines.
        return text.replace(MASK, marked) if raw != counterpart and text == other_text else text
    same, look_same = set(counterpart.split("\n")), set(other_text.split("\n"))
    return "\n".join(
        line.replace(MASK, marked) if line in look_same and raw_line not in same else line
        for line, raw_line in zip(lines, raw_lines, strict=True)
    )


def _can_be_secret(value: object) -> bool:
    return value not in (None, "") and not isinstance(value, bool)


def _keyed(items: list[Any]) -> list[tuple[object, Any]]:
    """By name where the items have their own, so that a new variable does not shift the others."""
    names = [item.get("name") if isinstance(item, dict) else None for item in items]
    named = all(isinstance(name, str) for name in names) and len(set(names)) == len(items)
    return list(zip(names if named else range(len(items)), items, strict=True))


def _leaves(node: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    if isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else _keyed(node):
            yield from _leaves(child, (*place, key))
    else:
        yield place, node
