"""From YAML text to PyYAML's nodes, accepting what Go's parser accepts. No scalar is converted here."""

from itertools import islice
from typing import Any, cast

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode
from yaml.composer import Composer, ComposerError
from yaml.scanner import ScannerError

UNTAGGED = "?"  # The tag of every node that was written without one.
_MOST_RESPELLINGS = 200  # Each one parses the text again.


def first(text: str) -> Node | None:
    """Kubernetes splits a stream at `---` and reads one document of each part, so it never sees what follows `...`."""
    return next(iter(_compose(text, only_first=True)), None)


def every(text: str) -> list[Node]:
    return _compose(text, only_first=False)


def is_merge(key: Node) -> bool:
    return isinstance(key, ScalarNode) and key.value == "<<" and not key.style


def child(node: Node | None, name: str) -> Node | None:
    """A mapping's value. The last of that name wins, and in Go that holds for those that `<<` merges, too."""
    for key, value in reversed(node.value) if isinstance(node, MappingNode) else ():
        if is_merge(key):
            for source in value.value if isinstance(value, SequenceNode) else [value]:
                if found := child(source, name):
                    return found
        elif key.value == name:
            return cast(Node, value)
    return None


def _compose(text: str, only_first: bool) -> list[Node]:
    # Kubernetes reads by lines and ends each one, so a block scalar at the very end has its line break.
    text = text if text.endswith("\n") else text + "\n"
    loader: type[_Loader] = _Loader
    respellings = 0
    while True:
        try:
            return list(islice(yaml.compose_all(text, loader), 1 if only_first else None))
        except ComposerError:
            if loader is _RedefiningLoader:
                raise
            loader = _RedefiningLoader
        except ScannerError as error:
            if (respellings := respellings + 1) > _MOST_RESPELLINGS:
                raise
            text = _respelt(text, error)


def _respelt(text: str, error: ScannerError) -> str:
    """Go takes `"\\'"` for a quote and the `a:` of `[a:]` for text. libyaml needs both spelt another way."""
    if error.context_mark and error.problem_mark:
        start, place = error.context_mark.index, error.problem_mark.index
        if error.problem == "found unknown escape character" and text.startswith("\\'", place):
            return text[:place] + text[place + 1 :]
        if error.problem == "found unexpected ':'" and text.startswith((":,", ":]", ":}"), place):
            quoted = text[start : place + 1].replace("'", "''")
            return f"{text[:start]}'{quoted}'{text[place + 1 :]}"
    raise error


class _Loader(yaml.CBaseLoader):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        return UNTAGGED


class _RedefiningLoader(Composer, _Loader):
    """Slower, but an anchor may be defined again, as when a template's loop emits it."""

    def __init__(self, stream: str) -> None:
        _Loader.__init__(self, stream)
        Composer.__init__(self)

    def compose_node(self, parent: Node | None, index: Any) -> Node:
        event = self.peek_event()
        if isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent) and event.anchor:
            self.anchors.pop(event.anchor, None)
        return super().compose_node(parent, index)
