"""What an install or an upgrade would do. `kubectl bundle diff` prints it, and `status.plan` lists it."""

from dataclasses import dataclass, field
from enum import Enum

from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.text import some_of


class Fate(Enum):
    """The values are the words of `diff`."""

    CREATE = "created"
    CHANGE = "changed"
    RECREATE = "recreated"
    DELETE = "deleted"
    KEEP = "kept"


@dataclass(frozen=True)
class Effect:
    ref: Ref
    fate: Fate
    old: Object | None = None  # The two sides of its diff. They may hold secrets.
    new: Object | None = None
    because: str = ""  # Redacted.


@dataclass
class Forecast:
    """Its sentences are redacted."""

    effects: list[Effect] = field(default_factory=list)
    hooks: list[Ref] = field(default_factory=list)  # Those that would run.
    refusals: list[str] = field(default_factory=list)  # Why it would fail.
    edits: list[str] = field(default_factory=list)  # How live objects differ from the deployed revision.
    unchecked: dict[str, list[Ref]] = field(default_factory=dict)  # By why the server could not be asked.
    notes: list[str] = field(default_factory=list)

    def names(self, fate: Fate) -> tuple[str, ...]:
        return tuple(sorted({str(effect.ref) for effect in self.effects if effect.fate is fate}))

    def leave_unchecked(self, ref: Ref, because: str) -> None:
        self.unchecked.setdefault(because, []).append(ref)

    @property
    def remarks(self) -> list[str]:
        gaps = [
            f"The server was not asked about {some_of(sorted(set(map(str, refs))))}, because {because}."
            for because, refs in self.unchecked.items()
        ]
        return [*self.notes, *gaps]
