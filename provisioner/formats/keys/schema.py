"""The keys that a chart's values.schema.json names."""

from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from provisioner.formats.keys.tree import EVERY, Known
from provisioner.formats.mappings import as_mapping


def declare(known: Known, schema: Any) -> None:
    definitions: dict[str, Known] = {}

    def visit(node: Known, part: Any) -> None:
        known.effort.spend()
        if isinstance(part, list):
            for alternative in part:
                visit(node, alternative)
        if not isinstance(part, dict):
            return
        for name, inner in as_mapping(part.get("properties")).items():
            node.at(name).is_declared = True
            visit(node.at(name), inner)
        for word in ("allOf", "anyOf", "oneOf", "if", "then", "else"):
            visit(node, part.get(word))
        for word in ("dependencies", "dependentSchemas"):
            visit(node, list(as_mapping(part.get(word)).values()))
        patterns = list(as_mapping(part.get("patternProperties")).values())
        for inner in (part.get("items"), part.get("prefixItems"), part.get("additionalProperties"), patterns):
            if inner and inner is not True:  # Generators write `true` everywhere.
                visit(node.at(EVERY), inner)
        if isinstance(reference := part.get("$ref"), str):
            if reference not in definitions:  # Each is read once, since a schema may refer to itself.
                target = _resolve(schema, reference)
                definitions[reference] = Known(known.effort, is_free=target is None)
                pending.append((definitions[reference], target))
            node.share(definitions[reference])

    pending = [(known, schema)]
    while pending:
        visit(*pending.pop())


def _resolve(schema: Any, reference: str) -> Any:
    """None if it points outside the schema."""
    start, *steps = unquote(reference).split("/")
    with suppress(LookupError, TypeError, ValueError):
        for step in steps:
            schema = schema[int(step) if isinstance(schema, list) else step.replace("~1", "/").replace("~0", "~")]
        return schema if start == "#" else None
    return None
