"""The subjects of every kind, with the one sender and the Secrets that they share."""

import asyncio
from collections.abc import Iterable
from functools import partial

from provisioner import tasks
from provisioner.api.bundle_status import Told
from provisioner.cluster import objects
from provisioner.cluster.client import Cluster
from provisioner.notify.decide import Situation
from provisioner.notify.receivers import Receivers
from provisioner.notify.sender import Sender
from provisioner.notify.subject import Owner, Subject

SHUTDOWN_SECONDS = 2.0  # For a message under way, which the next leader would otherwise send again.


class Notifier:
    def __init__(self, cluster: Cluster, system_namespace: str, shared_secret: str | None = None) -> None:
        self.shared = (shared_secret,) if shared_secret else ()
        self._sender = Sender(lambda: cluster.may_write())
        read = partial(objects.read_data, cluster, "Secret", system_namespace)
        self._receivers = Receivers(read, system_namespace, self._sender)
        self._subjects: set[Subject] = set()
        self._gone: set[Subject] = set()  # Those that may still have their last message to send.

    def follow(self, owner: Owner, told: Iterable[Told]) -> Subject:
        self._sweep()
        for subject in self._gone:
            if subject.owner.log_keys == owner.log_keys:  # A late "was deleted" would seem to be of its successor.
                subject.stop_retrying()
        self._subjects.add(subject := Subject(owner, told, self._receivers, self._sender))
        return subject

    def see_off(self, subject: Subject, last: Situation) -> None:
        """For an object that is gone."""
        subject.update(subject.audience, last)
        self._gone.add(subject)
        self._sweep()

    def drop(self, subject: Subject) -> None:
        """For an object that is now another controller's."""
        self._subjects.discard(subject)
        subject.stop()
        for task in subject.tasks:
            task.cancel()

    def secret_changed(self, name: str) -> None:
        self._receivers.forget(name)
        for subject in self._subjects:
            subject.secret_changed(name)

    async def close(self) -> None:
        for subject in self._subjects:
            subject.stop()
        if running := self._running():
            await asyncio.wait(running, timeout=SHUTDOWN_SECONDS)
        await tasks.end(*self._running())
        await self._receivers.close()
        await self._sender.close()

    def _running(self) -> list[asyncio.Task[None]]:
        return [task for subject in self._subjects for task in subject.tasks]

    def _sweep(self) -> None:
        for subject in [subject for subject in self._gone if subject.is_idle]:
            self._gone.discard(subject)
            self._subjects.discard(subject)
