"""One bundle's place in the lines before a Helm action: for a slot, and for room among the processes that wait."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from provisioner.api.spec import Bundle
from provisioner.helm.pool import HelmPool
from provisioner.helm.slots import Slot
from provisioner.helm.waiting_room import WaitingRoom

_ASK_EVERY = 1.0


class Postponed(Exception):
    """The pass ends here. The bundle is woken when the line for a slot is shorter."""


class NoRoomToWait(Exception):
    """Helm would wait for a hook or for objects, and too many do so already. It has changed nothing."""


def for_a_slot(pool: HelmPool) -> str:
    return f"Queued until a Helm slot is free (--concurrency is {pool.slots.concurrency})"


def for_room_to_wait(pool: HelmPool) -> str:
    return (
        "Queued until fewer Helm processes wait for hooks or workloads, as this one will "
        f"(--max-waiting is {pool.hook_room.longest_line})"
    )


class Ticket:
    def __init__(self, pool: HelmPool, wake: Callable[[], None], is_superseded: Callable[[Bundle], bool]) -> None:
        self._pool = pool
        self._wake = wake
        self._is_superseded = is_superseded
        self._was_called = False
        self._may_announce = False
        self._reminder: asyncio.TimerHandle | None = None
        self._in_line: tuple[Bundle, asyncio.Timeout] | None = None

    def take_call(self) -> bool:
        """Whether a waiting room has called this bundle since it last asked."""
        was_called, self._was_called = self._was_called, False
        return was_called

    def wait_in(self, room: WaitingRoom, name: str) -> None:
        room.wait(name, self._call)

    def may_announce(self) -> bool:
        """If not, the bundle is woken once it may say that it is queued."""
        allowed, self._may_announce = self._may_announce or self._pool.slots.may_announce_waiting(), False
        if allowed:
            self._forget_reminder()
        elif not self._reminder:
            self._remind_later(time.monotonic())
        return allowed

    def reconsider(self) -> None:
        """The bundle has changed, so an action that is still in the line may have to leave it."""
        if self._in_line and self._is_superseded(self._in_line[0]) and not self._in_line[1].expired():
            self._in_line[1].reschedule(0)

    @asynccontextmanager
    async def slot(self, bundle: Bundle) -> AsyncIterator[Slot | None]:
        """Yields None if the bundle was superseded while it waited."""
        async with AsyncExitStack() as stack:
            slot = None
            try:
                async with asyncio.timeout(None) as wait:
                    self._in_line = bundle, wait
                    self.reconsider()
                    with self._pool.waiting_room.standing_in_line():
                        slot = await stack.enter_async_context(self._pool.slots.take())
            except TimeoutError:
                pass
            finally:
                self._in_line = None
            yield slot

    def _call(self) -> None:
        self._was_called = True
        self._forget_reminder()
        self._wake()

    def _remind_later(self, since: float) -> None:
        self._reminder = asyncio.get_running_loop().call_later(_ASK_EVERY, self._remind, since)

    def _remind(self, since: float) -> None:
        if self._pool.slots.may_announce_waiting(time.monotonic() - since):
            self._reminder, self._may_announce = None, True
            self._wake()
        else:
            self._remind_later(since)

    def _forget_reminder(self) -> None:
        if self._reminder:
            self._reminder.cancel()
            self._reminder = None
