"""One place in the values, with all that the chart knows about it."""

from collections.abc import Iterable
from dataclasses import dataclass

from provisioner.formats.keys.tree import COMPUTED, EVERY, Effort, Known

_STEPS_PER_NAME = 4  # The caller compares each with a key.


@dataclass(frozen=True)
class Place:
    nodes: tuple[Known, ...]
    possible: tuple[Known, ...]  # These apply if a name that a template computes is on the way here.
    is_doubtful: bool  # It may have more keys than we know, so only a near miss counts.
    effort: Effort

    @classmethod
    def top(cls, known: Known, effort: Effort) -> "Place":
        return cls((), (), False, effort)._below([known], [], False)

    @property
    def is_free(self) -> bool:
        """A chart that passes on all of its values mostly does so to itself, so that only makes them doubtful."""
        return any(node.is_free for node in self.nodes) and not any(node.is_chart for node in self.nodes)

    @property
    def is_open(self) -> bool:
        """Whether a key that nothing names may still be read."""
        return self.is_doubtful or any(COMPUTED in node.children for node in self.nodes + self.possible)

    def names(self, only_read: bool = False) -> list[str]:
        """Those that values.yaml or the schema has come first."""
        found = [(node.children[name], name) for node in self.nodes for name in node.names()]
        self.effort.spend(_STEPS_PER_NAME * len(found))
        ranked = sorted((not child.is_declared, name) for child, name in found if child.is_read or not only_read)
        return list(dict.fromkeys(name for _, name in ranked))

    def child(self, name: str) -> "Place | None":
        """None if the chart does not know it."""
        named, ranged = _children(self.nodes, name), _children(self.nodes, EVERY)
        possible = _children(self.possible, name) + _children(self.possible, EVERY)
        if not (named or ranged or _children(self.possible, name)):
            return None
        possible += _children(self.nodes + self.possible, COMPUTED)
        return self._below(named + ranged, possible, not named)

    def computed(self) -> "Place":
        """The place of a list's items, or of a key that nothing names."""
        nodes = _children(self.nodes, EVERY) + _children(self.nodes, COMPUTED)
        return self._below(nodes, _children(self.possible, EVERY) + _children(self.possible, COMPUTED), True)

    def _below(self, nodes: list[Known], possible: list[Known], is_doubtful: bool) -> "Place":
        sure, unsure = self._with_shared(nodes), self._with_shared(possible)
        is_doubtful |= self.is_doubtful or any(node.is_free or node.is_doubtful for node in sure + unsure)
        return Place(sure, unsure, is_doubtful, self.effort)

    def _with_shared(self, nodes: list[Known]) -> tuple[Known, ...]:
        found: dict[Known, None] = {}
        while nodes:
            self.effort.spend()
            if (node := nodes.pop()) not in found:
                found[node] = None
                nodes += node.shares
        return tuple(found)


def _children(nodes: Iterable[Known], name: str) -> list[Known]:
    return [node.children[name] for node in nodes if name in node.children]
