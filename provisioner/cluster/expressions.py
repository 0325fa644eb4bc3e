"""What to say of a user's CEL expression and the object that it was tried on."""

import json
import re
from difflib import get_close_matches
from itertools import islice
from typing import Any

from provisioner.api import kubeyaml
from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.text import keep_head, one_line, some_of

_MOST_FACTS, _MOST_KEYS = 4, 200
_NO_SUCH_KEY = re.compile(r'Key not found in map: "?([^"]*)')


def reads_status(expression: str) -> bool:
    return bool(re.search(r"object\W+status\b", expression))


def may_quote(ref: Ref) -> bool:
    return ref.kind != "Secret"


def shown(expression: str) -> str:
    return f"`{keep_head(one_line(expression), 200)}`"


def facts(expression: str, body: Object) -> str:
    """The simple fields that the expression reads."""
    found = []
    for path in _paths(expression):
        value = kubeyaml.at(body, *path)
        if isinstance(value, str | int | float):
            found.append(f"{'.'.join(path)} is {keep_head(json.dumps(value, ensure_ascii=False), 300)}")
    return f": {', '.join(found[:_MOST_FACTS])}" if found else ""


def missing_field(error: str, expression: str, body: Object) -> str | None:
    """If that is what the error is about: the field, and what the object has in its place. It quotes no value."""
    if error.startswith("Index error"):
        return "a list lacks the item that it reads"
    if not (lack := _NO_SUCH_KEY.match(error)):
        return None
    for path in _paths(expression):
        parent: Any = body
        for depth, key in enumerate(path):
            if not isinstance(parent, dict):
                break
            if key not in parent and key == lack[1]:
                return ".".join(path[: depth + 1]) + " is not set" + _instead(key, parent, ".".join(path[:depth]))
            parent = parent.get(key)
    # A key that the expression does not spell out has come from the object.
    return f"the field {lack[1]} is not set" if lack[1] and lack[1] in expression else "a field is not set"


def _instead(key: str, parent: Object, name: str) -> str:
    keys = sorted(islice(parent, _MOST_KEYS))
    if near := get_close_matches(key, keys, 1, 0.8):
        return f" (did you mean {near[0]}?)"
    return f" ({name} has {some_of(keys)})" if name and keys else ""


def _paths(expression: str) -> list[list[str]]:
    paths = (path.replace("?", "") for path in re.findall(r"object((?:\.\??\w+\b(?!\())+)", expression))
    return [path.split(".")[1:] for path in dict.fromkeys(paths)]
