"""How much YAML or JSON we read. A few hundred bytes of aliases, or of brackets, could stop the whole process."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from yaml import MappingNode, Node, ScalarNode

from provisioner.api.errors import ContentError

# The CRDs of kube-prometheus-stack together have 4.3 MiB and 91,000 values, and are nested 27 deep.
MOST_CHARACTERS = 32 << 20
MOST_VALUES = 1_000_000
DEEPEST = 200
# Like Helm's parser, let aliases multiply a document by a hundred, and a tiny one by more.
_MOST_GROWTH, _ALWAYS_ALLOWED = 100, 1000

_ALIAS = re.compile(r"\*[\w-]")
_JSON_TOKEN = re.compile(r'([\[{])|([\]}])|"(?:[^"\\]++|\\.)*+"?|[^\s,:\[\]{}"]+')


class OverLimit(ValueError):
    """Its text names the limit and the way out, as a clause. It never quotes the content."""


@contextmanager
def naming(file: str) -> Iterator[None]:
    try:
        yield
    except OverLimit as error:
        raise ContentError(f"{file} is refused: {error}.") from None


def check_depth(depth: int) -> None:
    if depth > DEEPEST:
        raise OverLimit(f"it is nested too deeply, over the limit of {DEEPEST} levels; flatten it")


def check_nesting(value: object) -> None:
    """For JSON that the API server has let through, which allows 10,000 levels."""
    level, depth = [value], 0
    while level:
        check_depth(depth := depth + 1)
        holders = (item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list))
        level = [inner for holder in holders for inner in holder]


def may_have_aliases(text: str) -> bool:
    return _ALIAS.search(text) is not None


class Budget:
    """What is left of the limits. Files that are held together share one, or many small ones could add up."""

    def __init__(self) -> None:
        self.characters = MOST_CHARACTERS
        self.values = MOST_VALUES

    def spend(self, characters: int = 0, values: int = 0) -> None:
        self.characters -= characters
        self.values -= values
        if self.characters < 0 or self.values < 0:
            limit = f"{MOST_CHARACTERS >> 20} MiB" if self.characters < 0 else f"{MOST_VALUES:,} keys and values"
            raise OverLimit(
                f"it is too large, over the limit of {limit} for YAML that is read together, with aliases expanded; "
                "make it smaller, or split the bundle"
            )

    def spend_on_json(self, text: str) -> None:
        """Call it first: Python's parser holds the GIL until it is done, and overflows the stack on deep JSON."""
        self.spend(len(text))
        depth = 0
        for token in _JSON_TOKEN.finditer(text):
            if token[2]:
                depth -= 1
            else:
                check_depth(depth + 1)
                depth += bool(token[1])
                self.spend(values=1)

    def spend_on_aliases(self, root: Node) -> None:
        """Charge what the aliases add to a document, without expanding them."""
        measures: dict[Node, tuple[int, int, int] | None] = {}  # Characters, values and levels, once expanded.
        written = added_characters = added_values = 0

        def measure(node: Node, depth: int) -> tuple[int, int, int]:
            nonlocal written, added_characters, added_values
            written += 1
            if node in measures:
                if (known := measures[node]) is None:
                    raise OverLimit("an alias stands inside its own anchor, so it has no end; remove that alias")
                check_depth(depth + known[2])
                added_characters, added_values = added_characters + known[0], added_values + known[1]
                if added_values > MOST_VALUES:
                    _check_growth(written, added_values)
                    self.spend(values=added_values)
                return known
            measures[node] = None
            characters, values, levels = len(node.value) if isinstance(node, ScalarNode) else 0, 1, 0
            for child in _children(node):
                inner = measure(child, depth + 1)
                characters, values, levels = characters + inner[0], values + inner[1], max(levels, inner[2])
            found = measures[node] = characters, values, levels + 1
            return found

        measure(root, 0)
        _check_growth(written, added_values)
        self.spend(added_characters, added_values)


def _check_growth(written: int, added: int) -> None:
    if added > max(_ALWAYS_ALLOWED, _MOST_GROWTH * written):
        raise OverLimit(
            f"it is too large once its aliases are expanded, over the limit of {_MOST_GROWTH} times as many values "
            "as are written; use fewer aliases"
        )


def _children(node: Node) -> Iterator[Node]:
    if isinstance(node, MappingNode):
        return (child for pair in node.value for child in pair)
    return iter(() if isinstance(node, ScalarNode) else node.value)
