"""Parses a kubeconfig's YAML or JSON as kubectl does. The driver needs it too, so it cannot use api/kubeyaml.py."""

import json
from contextlib import suppress

import yaml
from yaml.composer import Composer

MOST_NODES = 1_000_000  # With aliases expanded.


class _Loader(Composer, yaml.CSafeLoader):
    """libyaml reads tabs as Go does. Its composer would crash on deep nesting, so Python's is used."""

    def __init__(self, content: bytes) -> None:
        yaml.CSafeLoader.__init__(self, content)
        Composer.__init__(self)

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        if not isinstance(event := self.peek_event(), yaml.AliasEvent):
            self.anchors.pop(getattr(event, "anchor", None), None)  # Go lets a name be given again.
        return super().compose_node(parent, index)


def _text(_: _Loader, node: yaml.ScalarNode) -> object:
    return node.value  # In Go, a date and a time of day are strings.


def _number(loader: _Loader, node: yaml.ScalarNode) -> object:
    return node.value if ":" in node.value else yaml.SafeLoader.yaml_constructors[node.tag](loader, node)


_Loader.add_constructor("tag:yaml.org,2002:timestamp", _text)
_Loader.add_constructor("tag:yaml.org,2002:value", _text)
_Loader.add_constructor("tag:yaml.org,2002:int", _number)
_Loader.add_constructor("tag:yaml.org,2002:float", _number)


def parse(content: bytes) -> object:
    """Raises OverflowError past MOST_NODES. The message of any other error may quote a credential."""
    with suppress(ValueError):
        return json.loads(content)  # JSON has escapes that YAML lacks.
    loader = _Loader(content)
    if not loader.check_node() or (root := loader.get_node()) is None:  # kubectl reads only the first document.
        return None
    if _expanded_size(root, {}) > MOST_NODES:
        raise OverflowError
    return loader.construct_document(root)


def _expanded_size(node: yaml.Node, sizes: dict[int, int]) -> int:
    if isinstance(node, yaml.ScalarNode):
        return 1
    if id(node) not in sizes:
        children = [part for pair in node.value for part in pair] if isinstance(node, yaml.MappingNode) else node.value
        sizes[id(node)] = 1 + sum(_expanded_size(child, sizes) for child in children)
    return sizes[id(node)]
