"""From YAML text to PyYAML's nodes, accepting what Go's parser accepts. No scalar is converted here.

All of our YAML is parsed here, within the limits of yaml_limits.py. So whoever walks the nodes may follow aliases.
"""

import re
from typing import Any, cast

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode
from yaml.composer import Composer, ComposerError
from yaml.scanner import ScannerError

from provisioner.api import courtesy, yaml_limits
from provisioner.api.yaml_limits import Budget

UNTAGGED = "?"  # The tag of every node that was written without one.
_MOST_RESPELLINGS = 200  # Each one parses the text again.
_VALUES_PER_PARSER = 5  # What it costs to begin, even for a document that is only a comment.
_COSTLY = re.compile(r"\*[\w-]|\\'|:[,\]}]")  # An alias, or what is respelt.


def first(text: str, budget: Budget | None = None) -> Node | None:
    """Kubernetes splits a stream at `---` and reads one document of each part, so it never sees what follows `...`."""
    return next(iter(_compose(text, budget or Budget(), only_first=True)), None)


def every(text: str, budget: Budget | None = None) -> list[Node]:
    return _compose(text, budget or Budget(), only_first=False)


def weight(text: str) -> int:
    """The length of ordinary YAML that may take as long to read, for `threads.compute`."""
    return len(text) * (100 if len(text) < 1 << 20 and _COSTLY.search(text) else 1)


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


def _compose(text: str, budget: Budget, only_first: bool) -> list[Node]:
    budget.spend(len(text), _VALUES_PER_PARSER)
    # Kubernetes reads by lines and ends each one, so a block scalar at the very end has its line break.
    text = text if text.endswith("\n") else text + "\n"
    loader: type[_Loader] = _Loader
    respellings = 0
    while True:
        try:
            return loader(text, budget).roots(only_first)
        except ComposerError:
            if loader is _RedefiningLoader:
                raise
            loader = _RedefiningLoader
        except ScannerError as error:
            if "nesting depth" in str(error.problem):  # libyaml looks ahead, and so may meet its own limit first.
                yaml_limits.check_depth(yaml_limits.DEEPEST + 1)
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


class _Pieces:
    """libyaml holds the GIL until it calls Python code, which it does not for an alias, a comment or a long text."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0

    def read(self, size: int = 1 << 14, /) -> str:
        if self._position:
            courtesy.give_way()
        self._position += size
        return self._text[self._position - size : self._position]


class _Loader(yaml.CBaseLoader):
    def __init__(self, text: str, budget: Budget) -> None:
        super().__init__(_Pieces(text))
        self._budget = budget
        self._depth = 0
        self._has_aliases = yaml_limits.may_have_aliases(text)

    def roots(self, only_first: bool) -> list[Node]:
        roots: list[Node] = []
        while not (only_first and roots) and self.check_node() and (root := self.get_node()):
            if self._has_aliases:
                self._budget.spend_on_aliases(root)
            roots.append(root)
        return roots

    def descend_resolver(self, parent: Any, index: Any) -> None:
        """PyYAML calls this before each node. Its composer recurses in C, where a full stack ends the process."""
        self._depth += 1
        self._budget.values -= 1
        if self._depth > yaml_limits.DEEPEST or self._budget.values < 0:  # Two calls for each node would be slow.
            yaml_limits.check_depth(self._depth)
            self._budget.spend()

    def ascend_resolver(self) -> None:
        self._depth -= 1

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        return UNTAGGED


class _RedefiningLoader(Composer, _Loader):
    """Slower, but an anchor may be defined again, as when a template's loop emits it."""

    def __init__(self, text: str, budget: Budget) -> None:
        _Loader.__init__(self, text, budget)
        Composer.__init__(self)

    def compose_node(self, parent: Node | None, index: Any) -> Node:
        event = self.peek_event()
        if isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent) and event.anchor:
            self.anchors.pop(event.anchor, None)
        return super().compose_node(parent, index)
