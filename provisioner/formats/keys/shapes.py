"""What an expression in a template may stand for, and what using it says about the chart's keys."""

from collections.abc import Iterable
from dataclasses import dataclass

from provisioner.formats.keys.tree import COMPUTED, EVERY, KeyPath, Known

_LONGEST_PATH = 24
_LARGEST = 2000  # Shapes inside one dict or list. Nesting could otherwise double them at each step.
GAP = "\0"  # The part of a Word that is not known.


@dataclass(frozen=True, slots=True)
class Key:
    """The value at this path in the top chart's values."""

    path: KeyPath


@dataclass(frozen=True, slots=True)
class Context:
    """The `$` of the chart whose values are at this path."""

    path: KeyPath


@dataclass(frozen=True, slots=True)
class Word:
    text: str


@dataclass(frozen=True, slots=True)
class Collection:
    """A dict or a list that a template made. A list's names are its indexes, and COMPUTED is any name."""

    entries: tuple[tuple[str, "Value"], ...]
    size: int


Shape = Key | Context | Word | Collection
Value = frozenset[Shape]  # It is one of these, and nil if there are none.
NIL: Value = frozenset()
OTHER: Value = frozenset({Word(GAP)})


def one(shape: Shape) -> Value:
    return frozenset((shape,))


def either(values: Iterable[Value]) -> Value:
    return NIL.union(*values)


def words(value: Value) -> list[str]:
    """The texts that it may be, with gaps."""
    return sorted({shape.text if isinstance(shape, Word) else GAP for shape in value}) or [GAP]


def names(value: Value) -> list[str]:
    """The keys that it may name."""
    return [COMPUTED if GAP in text else text for text in words(value)]


class Usage:
    """Notes in the tree of known keys what the templates do with values."""

    def __init__(self, known: Known, charts: dict[KeyPath, str]) -> None:
        self.known = known
        self.effort = known.effort
        self.charts = charts  # Their names, by the paths of their values.
        self.chart: KeyPath = ()  # The one whose template is being read.

    def field(self, value: Value, name: str) -> Value:
        found: set[Shape] = set()
        for shape in value:
            found |= self._field(shape, name)
        self.effort.spend(1 + len(value) + len(found))
        if name == "Values" and not (found and any(isinstance(shape, Context | Collection) for shape in value)):
            found.add(Key(self.chart))  # The context came here by a way that we did not follow.
        return frozenset(found)

    def lookup(self, value: Value, name: Value) -> Value:
        return either(self.field(value, text) for text in names(name))

    def items(self, value: Value) -> Value:
        return self.field(value, EVERY)

    def collect(self, entries: Iterable[tuple[str, Value]]) -> Value:
        held = tuple(entries)
        size = sum(shape.size if isinstance(shape, Collection) else 1 for _, value in held for shape in value)
        self.effort.spend(size + len(held))
        if size <= _LARGEST:
            return one(Collection(held, size + len(held) + 1))
        self.pass_on(either(value for _, value in held))
        return OTHER

    def pass_on(self, value: Value) -> None:
        """All of it may reach the manifest."""
        for node in self.nodes(value):
            node.is_free = True

    def lose(self, value: Value) -> None:
        """It goes where we cannot follow."""
        for node in self.nodes(value):
            node.is_doubtful = True

    def nodes(self, value: Value) -> list[Known]:
        self.effort.spend(len(value))
        found = []
        for shape in value:
            if isinstance(shape, Key):
                found.append(self.known.at(*shape.path))
            elif isinstance(shape, Collection):
                found += [node for _, inner in shape.entries for node in self.nodes(inner)]
        return found

    def _field(self, shape: Shape, name: str) -> Value:
        match shape:
            case Key(path) if len(path) >= _LONGEST_PATH:
                self.pass_on(one(shape))
            case Key(path):
                path = (name,) if name == "global" and path in self.charts else (*path, name)
                self.known.at(*path).is_read = True
                return one(Key(path))
            case Collection(entries):
                self.effort.spend(len(entries) // 8)
                return either(value for key, value in entries if key in (name, COMPUTED) or name in (EVERY, COMPUTED))
            case Context(path) if name == "Values":
                return one(Key(path))
            case Context(path) if name == "Subcharts":
                self.effort.spend(len(self.charts))
                below = (chart for chart in self.charts if chart and chart[:-1] == path)
                return self.collect((chart[-1], one(Context(chart))) for chart in below)
            case Context(path) if name == "Chart":
                return self.collect([("Name", one(Word(self.charts[path])))]) | OTHER
        return OTHER
