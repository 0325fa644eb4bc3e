"""The keys that a chart knows, as a tree, and the limit on the work of finding them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from provisioner.api import courtesy

KeyPath = tuple[str, ...]
EVERY = "\0every"  # Stands for the items of a list, or for the keys of a map that is ranged over.
COMPUTED = "\0computed"  # Stands for a key whose name a template works out.
MOST_STEPS = 2_000_000
_STEPS_PER_KEY = 20  # These stay in memory.


class TooMuchWork(Exception):
    pass


class Effort:
    def __init__(self) -> None:
        self.steps = 0
        self._next_rest = 0

    def spend(self, steps: int = 1) -> None:
        self.steps += steps
        if self.steps > self._next_rest:
            if self.steps > MOST_STEPS:
                raise TooMuchWork
            self._next_rest = self.steps + 1000
            courtesy.give_way()


@dataclass(eq=False, slots=True)
class Known:
    effort: Effort
    children: dict[str, "Known"] = field(default_factory=dict)
    is_free: bool = False  # It is passed on whole, so any key below it has an effect.
    is_doubtful: bool = False  # The chart may read more keys below it than we have found.
    is_declared: bool = False  # In values.yaml or the schema.
    is_read: bool = False  # By its name, in a template or by Helm.
    is_chart: bool = False
    shares: tuple["Known", ...] = ()  # Its content is copied there, so their keys are its keys too.

    def at(self, *path: str) -> "Known":
        """Adds the path if it is new."""
        node = self
        for name in path:
            if name not in node.children:
                self.effort.spend(_STEPS_PER_KEY)
                node.children[name] = Known(self.effort)
            node = node.children[name]
        return node

    def share(self, other: "Known") -> None:
        self.effort.spend(1 + len(self.shares) // 8)
        if other is not self and other not in self.shares:
            self.shares += (other,)

    def names(self) -> list[str]:
        """Those that are worth suggesting."""
        used = (name for name, child in self.children.items() if child.is_declared or child.is_read or child.children)
        return [name for name in used if name not in (EVERY, COMPUTED, "")]

    def walk(self, path: KeyPath = ()) -> Iterator[tuple[KeyPath, "Known"]]:
        """Every key below it that has a fixed path."""
        for name in self.names():
            yield (*path, name), self.children[name]
            yield from self.children[name].walk((*path, name))
