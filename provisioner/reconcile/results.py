"""What the steps of a pass can find. These are facts, not yet redacted; `report` turns them into the status."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from provisioner.api.adoption import Progress
from provisioner.api.bundle_status import Approval, Hold, Leftovers, PendingPlan, Rollback, RollbackAnswer
from provisioner.api.failures import Failure
from provisioner.api.names import Object
from provisioner.api.release import Revision, Versions
from provisioner.api.warnings import Topic

Verb = Literal["Install", "Upgrade", "Rollback", "Uninstall", "Test"]


@dataclass(frozen=True, kw_only=True)
class Result:
    """Alone, it only asks for another pass."""

    again_in: float | None = None


@dataclass(frozen=True)
class Held(Result):
    """Ready is false for a reason that no other condition gives. The first of these stands."""

    reason: str
    message: str
    only_if_healthy: bool = False  # Otherwise the unhealthy object is the likelier cause.
    kind: str = ""  # That of a gate. It says more of such a custom resource than that it is still at work.


# The source and its content.


@dataclass(frozen=True)
class Fetching(Result):
    source_type: str


@dataclass(frozen=True)
class Fetched(Result):
    origin: str
    digest: str
    resolved: Object


@dataclass(frozen=True)
class FetchFailed(Result):
    cause: str
    fetched_before: bool
    revision: str = ""  # The commit, version or image, if the fetch got far enough to know it.


@dataclass(frozen=True)
class SourcePassed(Result):
    """The branch has moved past a commit that no look saw."""

    commit: str
    digest: str


@dataclass(frozen=True)
class Loaded(Result):
    versions: Versions


@dataclass(frozen=True)
class LoadFailed(Result):
    cause: str


@dataclass(frozen=True)
class ValuesSkipped(Result):
    lines: tuple[str, ...]  # A sentence for each optional entry of valuesFrom that gave nothing.


# The release.


@dataclass(frozen=True)
class Triggered(Result):
    """Why an install or an upgrade runs, if one does in this pass."""

    why: str
    is_retry: bool = False  # Nothing has changed since the last one failed.


@dataclass(frozen=True)
class Running(Result):
    """An action is queued or under way."""

    verb: Verb
    versions: Versions
    is_retry: bool = False
    waiting_for: str = ""
    log: str = ""
    is_queued: bool = False
    is_superseded: bool = False


@dataclass(frozen=True)
class Performed(Result):
    """Helm has run."""

    verb: Verb
    versions: Versions
    cause: str | None  # None if it succeeded.
    log: str
    ended_at: float
    seconds: float
    applied: Mapping[tuple[str, ...], int] = field(default_factory=dict)  # Fingerprints, by the objects' identities.


@dataclass(frozen=True)
class Failed(Result):
    """An action has failed, or cannot begin."""

    verb: Verb
    cause: str
    versions: Versions | None = None


@dataclass(frozen=True)
class Planned(Result):
    """An install or an upgrade waits for approval. A pass that ends without this has no such plan."""

    plan: PendingPlan  # Its sentences are redacted.
    request: str


@dataclass(frozen=True)
class Locked(Result):
    verb: Verb
    revision: Revision
    until: float


@dataclass(frozen=True)
class Deployed(Result):
    versions: Versions
    offer: str = ""  # Says how to get the version of a built-in chart that the controller has by now.


@dataclass(frozen=True)
class Idle(Result):
    """No action is under way, although an earlier pass may have announced one that then gave way."""

    deployed: Versions | None


@dataclass(frozen=True)
class RolledBack(Result):
    pass


@dataclass(frozen=True)
class GivenUp(Result):
    """A rollback stands against the content that the source has now."""


@dataclass(frozen=True)
class WentBack(Result):
    """The revision that a user's rollback holds is deployed."""

    versions: Versions


@dataclass(frozen=True)
class RollbackTargetLost(Result):
    revision: int


@dataclass(frozen=True)
class Removing(Result):
    waiting_for: str


@dataclass(frozen=True)
class Observed(Result):
    """The revision that is deployed at the end of the pass, whatever became of this spec."""

    versions: Versions | None
    notes: str | None  # None if the spec hides them.


# The checks.


@dataclass(frozen=True)
class Problem:
    reason: str
    text: str


@dataclass(frozen=True)
class DriftChecked(Result):
    problems: tuple[Problem, ...] = ()


@dataclass(frozen=True)
class Warned(Result):
    """All that is probably wrong on one topic. A topic that a pass does not speak of keeps its lines."""

    about: Topic
    lines: tuple[str, ...] = ()  # One about values begins with `spec.config`.


@dataclass(frozen=True)
class WarningsOff(Result):
    """The spec ignores them, or the bundle is being deleted."""


@dataclass(frozen=True)
class Healthy(Result):
    revision: int
    workloads: int
    awaits_tests: bool = False
    notes: tuple[str, ...] = ()  # What waits as designed, such as a paused Deployment. These are no warnings.


@dataclass(frozen=True)
class Unhealthy(Result):
    diagnosis: str
    is_certain: bool  # Otherwise it may be ordinary start-up.
    is_overdue: bool
    failures: tuple[Failure, ...] = ()
    custom_kinds: frozenset[str] = frozenset()  # Set if only custom resources are not healthy.


@dataclass(frozen=True)
class Serving(Result):
    """How the workloads fare while this spec is not installed. No revision is accepted or rolled back on it."""

    is_healthy: bool
    summary: str  # A sentence, and perhaps further lines. Empty if there are no workloads.
    failures: tuple[Failure, ...] = ()


# What a later pass must know, even after a crash.


@dataclass(frozen=True)
class AdoptionNoted(Result):
    progress: Progress


@dataclass(frozen=True)
class RollbackNoted(Result):
    rollback: Rollback | None


@dataclass(frozen=True)
class HoldNoted(Result):
    hold: Hold | None
    answer: RollbackAnswer | None


@dataclass(frozen=True)
class Approved(Result):
    """An install or an upgrade may run."""

    approval: Approval | None  # None if it needs none.


@dataclass(frozen=True)
class LeftoversNoted(Result):
    leftovers: Leftovers | None


@dataclass(frozen=True)
class RemovalNoted(Result):
    kinds: tuple[str, ...]


# How the pass ended.


@dataclass(frozen=True)
class Completed(Result):
    """Every step has run, so none can hold Ready back any more."""

    answered_retry: str = ""
    answered_refresh: str = ""


@dataclass(frozen=True)
class Aborted(Result):
    cause: str
    deleting: bool = False
