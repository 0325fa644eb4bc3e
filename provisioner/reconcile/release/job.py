"""One Helm action, as the executor takes it."""

from collections.abc import Awaitable, Callable, Hashable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

from provisioner.api.manifests import Ref
from provisioner.api.release import Versions
from provisioner.helm.command import HelmCommand
from provisioner.helm.gateway.guard import Guard
from provisioner.helm.gateway.traffic import NewRevision
from provisioner.reconcile.release.deleter import Deleter
from provisioner.reconcile.results import Result, Verb

LendHelm = Callable[[], AbstractAsyncContextManager[HelmCommand | None]]  # For dry runs. None if it must give way.


@dataclass(frozen=True)
class Job:
    verb: Verb
    versions: Versions  # Those that it works toward.
    attempt: Hashable  # After a failure, the same attempt must wait. Another starts at once.
    run: Callable[[HelmCommand], Awaitable[None]]  # It is called in a slot, after every check.
    guard: Guard
    revision: NewRevision | None = None
    obstacle: Callable[[], Awaitable[Result | None]] | None = None  # It is asked before the queue, and again after.
    prepare: Callable[[], Awaitable[None]] | None = None  # It is called before the queue.
    advice: str = ""  # What to do if it fails.
    will_wait: bool = False  # For a hook or for workloads. Of a new revision we learn this only from its record.
    deleter: Deleter | None = None  # The one behind the guard.
    permission: Callable[[LendHelm], Awaitable[Result | None]] | None = None  # It is asked once, before the queue.
    may_recreate: Callable[[Ref], bool] = lambda _: True  # Of those that spec.helm.recreate names.
