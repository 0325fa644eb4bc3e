"""Finds the fields that a pattern such as `spec.rules[].host` stands for."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from provisioner.api.names import Object


@dataclass(frozen=True)
class Field:
    path: str  # Such as spec.rules[0].host.
    value: Any
    holder: Object  # The mapping that it is in.


def find(body: Object, pattern: str, prefix: str = "") -> Iterator[Field]:
    """Those that are not empty. `[]` goes through a list, `*` is any key, and `a|b` is either."""
    step, _, rest = pattern.partition(".")
    keys = step.removesuffix("[]")
    for key in body if keys == "*" else keys.split("|"):
        value, path = body.get(key), f"{prefix}.{key}" if prefix else key
        found = [(path, value)]
        if step.endswith("[]"):
            found = [(f"{path}[{number}]", item) for number, item in enumerate(value or ())]
        for path, item in found:
            if rest and isinstance(item, dict):
                yield from find(item, rest, path)
            elif item and not rest:
                yield Field(path, item, body)


def first(body: Object, pattern: str) -> Any:
    return next((field.value for field in find(body, pattern)), None)
