"""What the controller remembers about a bundle between reconciles. Losing it costs only reads."""

from dataclasses import dataclass, field

from provisioner.api.backoff import Backoff
from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.redaction import Redactor
from provisioner.api.release import Record, Release, Versions
from provisioner.cluster.diagnosis.report import Wording
from provisioner.cluster.gates import GateWatch
from provisioner.sources.follower import Follower


@dataclass
class Repairs:
    """Tells a fight with another controller from a person's edits, for one object."""

    what: str = ""
    _score: float = 0.0
    _not_before: float = float("-inf")

    def wait(self, now: float) -> float:
        return max(0.0, self._not_before - now)

    def made(self, now: float, what: str, *, deleted: bool) -> None:
        """From the fifth edit in a row, or the twentieth deletion, the pauses double from 10 s to 5 minutes."""
        in_a_row = now - self._not_before < 30
        self.what, self._score = what, (self._score if in_a_row else 0) + (0.25 if deleted and self._score < 5 else 1)
        self._not_before = now + (min(10 * 2 ** min(self._score - 5, 5), 300) if self._score >= 5 else 0)


@dataclass
class Memory:
    uid: str
    namespace: str
    follower: Follower
    redactor: Redactor = field(default_factory=Redactor)
    action_backoff: Backoff = field(default_factory=Backoff)
    wording: Wording = field(default_factory=Wording)
    generation: int = 0
    changed_at: float = 0.0  # When we first saw that generation.
    undrifted: dict[Ref, int] = field(default_factory=dict)  # The fingerprints that were found to be right.
    undrifted_for: object = None  # The generation and the record that they were compared with.
    repairs: dict[Ref, Repairs] = field(default_factory=dict)
    gates: list[GateWatch] = field(default_factory=list)
    gates_for: object = None  # The generation and revision that they were started for.
    acting: bool = False  # While Helm runs its changes wake nothing, since all is read afresh afterwards.
    heeded_retry: str = ""
    test_failure: str = ""
    newest_generation: int = 0  # As the watch saw it, which may be ahead of a running reconcile.
    chart: tuple[str, Versions] | None = None  # By the source's digest.
    values_from: set[tuple[str, str]] = field(default_factory=set)
    public_values: set[str] = field(default_factory=set)
    release: Release | None = None  # Dropped when the watch reports a change.
    release_changes: int = 0
    record: tuple[str, Record] | None = None  # By the resourceVersion of its Secret.
    unsent_status: Object | None = None  # Keeps an action's log through an outage of the API server.

    def stop_gates(self) -> None:
        for each in self.gates:
            each.stop()
        self.gates, self.gates_for = [], None

    def learn(self, record: Record) -> None:
        """The Secret that a revision's values came from may have changed since, so all but the public ones count."""
        self.redactor.learn(record.secrets | (record.guarded_values - self.public_values))

    def release_changed(self, resource_version: str, gone: bool) -> bool:
        """Take note of a watch event, and say whether it was news."""
        known = self.release.revisions if self.release else ()
        if not gone and any(each.resource_version == resource_version for each in known):
            return False
        self.release = None
        self.release_changes += 1
        return True
