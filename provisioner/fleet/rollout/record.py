"""What a set remembers of one cluster, so that neither an outage nor a restart of the hub loses it."""

from dataclasses import dataclass

FORGOTTEN = "Forget"
TO_UNINSTALL = "Uninstall"


@dataclass(frozen=True, slots=True)
class Record:
    """It is stored before the first write to the cluster. The names of its fields are a stored format."""

    name: str
    stage: str = ""
    rollout: str = ""  # The last one in which it got a turn.
    digest: str = ""  # Of the specs that are wanted now, once they have been seen there.
    proved: bool = False  # It has been ready with them for long enough.
    failed: bool = False  # When it was last seen.
    since: float = 0  # When it turned ready, on the hub's clock.
    streak: str = ""  # It changes whenever a bundle's Ready turns, even while the hub is away.
    request: str = ""  # What a person has asked for it.

    @property
    def is_unproved(self) -> bool:
        return bool(self.digest) and not self.proved
