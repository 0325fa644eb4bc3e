"""Adds or changes fields of a JSON object, and keeps the text of all other values.

The API server reads an apply as YAML, in which the spelling of a number or a character can change its meaning. So a
body is never parsed and written again.
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from provisioner.api.fields import MISSING, Location
from provisioner.api.names import Object

_DECODER = json.JSONDecoder()
_PUNCTUATION = re.compile(r"[\s:,]*")


def overlaid(text: str, additions: Object) -> str:
    """Mappings are merged, and other additions replace. A value of the wrong type stays, for the server to refuse."""
    text = "{}" if text == "null" else text.strip()
    if not text.startswith("{"):
        return text
    members = dict(_members(text))
    for name, addition in additions.items():
        key = json.dumps(name)
        is_mapping = isinstance(addition, dict)
        members[key] = overlaid(members.get(key, "{}"), addition) if is_mapping else json.dumps(addition)
    return "{" + ",".join(f"{key}:{value}" for key, value in members.items()) + "}"


def edited(text: str, edits: Mapping[Location, Any]) -> str:
    """Replace the values at these places, where there are any. MISSING removes one."""
    text = text.strip()
    is_list = text.startswith("[")
    pairs = [("", item) for item in _tokens(text)] if is_list else list(_members(text))
    parts = []
    for index, (key, value) in enumerate(pairs):
        step = index if is_list else json.loads(key)
        below = {path[1:]: new for path, new in edits.items() if path[0] == step}
        if below.get(()) is not MISSING:
            value = _spelled(below[()]) if () in below else edited(value, below) if below else value
            parts.append(value if is_list else f"{key}:{value}")
    return text[0] + ",".join(parts) + text[-1]


def _spelled(value: Any) -> str:
    """It reads the same as JSON and as YAML, which refuses the surrogate pairs that JSON writes for an emoji."""
    return re.sub("[\x7f-\uffff]", lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False))


def _members(text: str) -> Iterator[tuple[str, str]]:
    tokens = _tokens(text)
    return zip(tokens[::2], tokens[1::2], strict=True)


def _tokens(text: str) -> list[str]:
    tokens, position = [], 1
    while (gap := _PUNCTUATION.match(text, position)) and text[gap.end()] not in "}]":
        _, position = _DECODER.raw_decode(text, gap.end())
        tokens.append(text[gap.end() : position])
    return tokens
