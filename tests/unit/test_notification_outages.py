"""What a subject does while the API server or a receiver is away."""

import asyncio

import pytest

from provisioner.cluster.client import ApiError
from provisioner.notify import decide, subject
from provisioner.notify.decide import Situation, State
from provisioner.notify.protocol import Answer
from provisioner.notify.receivers import Receivers
from provisioner.notify.subject import Audience, Owner, Subject

FAILED = Situation(State.FAILED, 0, "failed", ("cause",))
RECOVERED = Situation(State.RECOVERED, 0, "recovered", ("ready",))


class World:
    """The sender, the Secrets and the status at once. Whatever is in `away` fails."""

    def __init__(self):
        self.away, self.sent, self.events, self.stored = set(), [], [], ()
        self.subject = Subject(Owner({}, self.store, self.warn), (), Receivers(self.read, "system", self), self)

    async def read(self, name):
        if name in self.away:
            raise ApiError(503, "away")
        return {"urls": f"json://{name}".encode()}

    async def store(self):
        if "status" in self.away:
            raise ApiError(503, "away")
        self.stored = self.subject.told

    async def warn(self, message):
        self.events.append(message)

    async def check(self, url):
        return ""

    async def send(self, message):
        self.sent.append((message.url, message.title))
        return Answer("it is away" if message.url in self.away else "")

    async def until(self, condition):
        async with asyncio.timeout(60):
            while not condition():
                await asyncio.sleep(0.01)


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(subject, "_OUTAGE_PAUSE", 0.01)
    monkeypatch.setattr(decide, "RETRIES", (0.01, 0.01))


def play(story):
    asyncio.run(story(World()))


def test_an_unreadable_secret_or_status_delays_only_itself():
    async def story(world):
        world.away = {"a", "status"}
        world.subject.update(Audience(("a", "b", "json://hunter2")), FAILED)
        await world.until(lambda: world.sent)
        assert world.sent == [("json://b", "failed")] and world.stored == ()
        world.away = set()
        await world.until(lambda: [told.delivered for told in world.stored] == [True, True])
        assert world.sent == [("json://b", "failed"), ("json://a", "failed")]
        assert len(world.events) == 2 and "hunter2" not in str(world.events)

    play(story)


def test_retries_end_with_an_event_and_a_changed_secret_or_state_begins_anew():
    async def story(world):
        world.away = {"json://a"}
        world.subject.update(Audience(("a",)), FAILED)
        await world.until(lambda: world.subject.is_idle)
        assert (len(world.sent), len(world.events), world.subject.problems) == (3, 2, 1)
        assert "not tried again" in world.events[1]
        world.subject.secret_changed("a")
        await world.until(lambda: world.subject.is_idle)
        assert len(world.sent) == 4
        world.away = set()
        world.subject.update(Audience(("a",)), RECOVERED)
        await world.until(lambda: world.subject.is_idle)
        assert (world.sent[4:], world.subject.problems) == ([("json://a", "recovered")], 0)

    play(story)


def test_a_held_recovery_goes_out_by_itself(monkeypatch):
    monkeypatch.setattr(decide, "HOLDS", (0, 0.2))

    async def story(world):
        for state in (State.FAILED, State.RECOVERED) * 2:
            world.subject.update(Audience(("a",)), Situation(state, subject.time.time(), state.value, ()))
            await world.until(lambda: world.subject.is_idle)
        assert [title for _, title in world.sent] == ["Failed", "Recovered"] * 2

    play(story)
