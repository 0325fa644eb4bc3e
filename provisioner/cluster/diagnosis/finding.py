"""What a diagnosis is made of."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from provisioner.api.failures import Stage
from provisioner.api.manifests import Ref
from provisioner.cluster.health import State


@dataclass(frozen=True)
class LogSource:
    namespace: str
    pod: str
    container: str
    previous: bool
    fallback: str = ""  # The container's termination message.
    secrets: frozenset[str] = frozenset()  # The names of those that the pod is given.
    pod_created: float = 0.0


@dataclass(frozen=True)
class Cause:
    text: str
    certain_at: float = 0.0  # Until then it may be ordinary start-up.
    expires_at: float = 0.0  # If set, it lapses then unless it happens again.
    crashed: bool = False
    log: LogSource | None = None
    never_started: bool = False  # The runtime could not start its command, so it has done nothing.
    stage: Stage | None = field(default=None, compare=False)  # Set if its evidence may vanish before it is over.
    proof: float = 0.0  # It may come back, so it is over only when the pods have been well for this long.
    is_try: bool = False  # A pod of a Job has failed, and the Job tries again.
    fix: str | None = None  # In place of the usual advice.

    def state(self, now: float) -> State:
        return State.UNHEALTHY if now >= self.certain_at else State.PROGRESSING


@dataclass(frozen=True)
class Progress:
    """How far a pod has come."""

    stage: Stage
    running_since: float  # Of its youngest container. Like the next, it is infinite until then.
    ready_since: float


@dataclass(frozen=True)
class Finding:
    ref: Ref
    state: State  # The worst of its own and its children's.
    summary: str = ""  # Such as "1 of 3 pods are available".
    cause: Cause | None = None
    children: tuple["Finding", ...] = ()
    uid: str = ""
    node: str = ""
    at_work: bool = False  # A container of this pod is running.
    progress: Progress | None = None  # Of a pod that has not ended.
    is_outdated: bool = False  # This pod was made from an earlier template.
    has_moved_on: bool = False  # Its Events report progress, and no complaint stands.
    old_pods: str = ""  # During an update, whether they still serve.
    routine_events: frozenset[str] | None = None  # If set, it is healthy until it has an Event of another name.
    note: str = ""  # Like the next, as in its verdict.
    needs_pods: bool = False

    @property
    def detail(self) -> str:
        return self.cause.text if self.cause else self.summary

    def walk(self) -> Iterator["Finding"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def troubles(self) -> Iterator["Finding"]:
        """Like `walk`, without what is healthy and all below that."""
        if self.state:
            yield self
            for child in self.children:
                yield from child.troubles()
