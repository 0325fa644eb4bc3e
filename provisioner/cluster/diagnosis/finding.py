"""What a diagnosis is made of."""

from collections.abc import Iterator
from dataclasses import dataclass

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

    def state(self, now: float) -> State:
        return State.UNHEALTHY if now >= self.certain_at else State.PROGRESSING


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

    @property
    def detail(self) -> str:
        return self.cause.text if self.cause else self.summary

    def walk(self) -> Iterator["Finding"]:
        yield self
        for child in self.children:
            yield from child.walk()
