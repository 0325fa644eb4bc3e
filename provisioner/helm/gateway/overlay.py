"""Adds fields to a JSON object, and keeps the text of all other values.

The API server reads an apply as YAML, in which the spelling of a number or a character can change its meaning. So a
body is never parsed and written again.
"""

import json
import re
from collections.abc import Iterator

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


def _members(text: str) -> Iterator[tuple[str, str]]:
    tokens, position = [], 1
    while (gap := _PUNCTUATION.match(text, position)) and text[gap.end()] != "}":
        _, position = _DECODER.raw_decode(text, gap.end())
        tokens.append(text[gap.end() : position])
    return zip(tokens[::2], tokens[1::2], strict=True)
