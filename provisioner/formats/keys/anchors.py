"""Keys that are there only to hold YAML anchors."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml
from yaml import MappingNode, Node, SequenceNode

from provisioner.api import yaml_nodes
from provisioner.formats.keys.tree import Effort, KeyPath

_CUSTOMARY_PREFIXES = ("x-", ".", "_", "$")
_SHORTEST_COPY = 8  # Short values are equal by chance.


def is_customary(name: str) -> bool:
    return name.startswith(_CUSTOMARY_PREFIXES)


def holders(text: str, effort: Effort) -> set[KeyPath]:
    """The paths at or below which an anchor is defined."""
    found: set[KeyPath] = set()
    seen: set[Node] = set()

    def visit(node: Node, path: KeyPath) -> None:
        if node in seen:  # An alias.
            return
        seen.add(node)
        effort.spend()
        if node.start_mark and text.startswith("&", node.start_mark.index):
            found.update(path[: length + 1] for length in range(len(path)))
        if isinstance(node, MappingNode):
            for key, item in node.value:
                visit(item, path if yaml_nodes.is_merge(key) else (*path, str(key.value)))
        elif isinstance(node, SequenceNode):
            for index, item in enumerate(node.value):
                visit(item, (*path, f"[{index}]"))

    with suppress(yaml.YAMLError):
        for root in yaml_nodes.every(text) if "&" in text else ():
            visit(root, ())
    return found


def is_copied(value: Any, values: Any, effort: Effort) -> bool:
    """Whether all of it stands elsewhere too. In an object, that is all that is left of an anchor and its aliases."""
    own, everywhere = Counter(_leaves(value, effort)), Counter(_leaves(values, effort))
    return sum(map(len, own)) >= _SHORTEST_COPY and all(everywhere[leaf] > count for leaf, count in own.items())


def _leaves(value: Any, effort: Effort) -> Iterator[str]:
    effort.spend()
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _leaves(inner, effort)
    else:
        yield str(value)
