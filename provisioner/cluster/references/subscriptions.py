"""All that one bundle's reviews listen to, and what has been heard since the last pass."""

import asyncio
from collections.abc import Callable, Iterable, Mapping

from provisioner.api.manifests import Ref
from provisioner.cluster.diagnosis.clues import Clues
from provisioner.cluster.health import is_custom
from provisioner.cluster.references.dossier import Dossier
from provisioner.cluster.references.news import News, Topic
from provisioner.cluster.references.warning_events import Named

GATHER = 0.1  # Many things change at once, and one pass serves for all.


class Subscriptions:
    def __init__(self, name: str, news: News, clues: Clues, wake: Callable[[], None]) -> None:
        self._name = f"{name}/jobs"  # The bundle's diagnosis follows clues under the plain name.
        self._news = news
        self._clues = clues
        self._wake = wake
        self._topics: set[Topic] = set()
        self._namespaces: set[str] = set()
        self._traced: set[str] = set()  # The namespaces in which its custom resources may own something.
        self._objects: Mapping[Named, Ref] = {}
        self._stirred: set[Topic] = set()
        self._accused: set[Ref] = set()
        self._have_jobs_moved = False
        self._timer: asyncio.TimerHandle | None = None

    async def follow(self, topic: Topic) -> None:
        if topic not in self._topics:
            self._topics.add(topic)
            await self._news.follow(topic, self._hear_news)

    async def hear_of(self, dossier: Dossier, also: Iterable[Ref]) -> None:
        """Listen for warning Events about its objects, and call for a review of those that have some."""
        self._objects, events = dossier.contents.objects, self._news.warning_events
        self._listen_in({named.events_namespace for named in self._objects})
        self._trace_in(self._namespaces if any(map(is_custom, self._objects.values())) else set())
        for namespace in self._namespaces:
            await events.started(namespace)
        below = self._news.lineage.accused_below
        self._accused.update(
            also, (ref for named, ref in self._objects.items() if events.subject(named) or below(named))
        )

    def pass_on(self, dossier: Dossier, now: float) -> None:
        if self._have_jobs_moved:
            self._accused.update(ref for ref, review in dossier.reviews.items() if review.grounds.jobs)
        dossier.notice(self._stirred, self._accused, now)
        self._stirred, self._accused, self._have_jobs_moved = set(), set(), False
        self._cancel_timer()

    def keep_only(self, dossier: Dossier) -> None:
        grounds = [review.grounds for review in dossier.reviews.values()]
        self._drop(self._topics.difference(*(ground.topics for ground in grounds)))
        self._clues.follow(self._name, [job for ground in grounds for job in ground.jobs], self._hear_clue)

    def end(self) -> None:
        self._drop(set(self._topics))
        self._listen_in(set())
        self._trace_in(set())
        self._clues.drop(self._name)
        self._cancel_timer()
        self._objects = {}

    def _drop(self, topics: set[Topic]) -> None:
        for topic in topics:
            self._news.unfollow(topic, self._hear_news)
        self._topics -= topics

    def _listen_in(self, namespaces: set[str]) -> None:
        for namespace in namespaces - self._namespaces:
            self._news.warning_events.follow(namespace, self._hear_complaint)
        for namespace in self._namespaces - namespaces:
            self._news.warning_events.unfollow(namespace, self._hear_complaint)
        self._namespaces = namespaces

    def _trace_in(self, namespaces: set[str]) -> None:
        for namespace in namespaces - self._traced:
            self._news.lineage.follow(namespace, self._hear_complaint)
        for namespace in self._traced - namespaces:
            self._news.lineage.unfollow(namespace, self._hear_complaint)
        self._traced = namespaces

    def _hear_news(self, topic: Topic) -> None:
        self._stirred.add(topic)
        self._wake_soon()

    def _hear_complaint(self, named: Named) -> None:
        if ref := self._objects.get(named):
            self._accused.add(ref)
            self._wake_soon()

    def _hear_clue(self) -> None:
        self._have_jobs_moved = True
        self._wake()

    def _wake_soon(self) -> None:
        self._timer = self._timer or asyncio.get_running_loop().call_later(GATHER, self._fire)

    def _fire(self) -> None:
        self._timer = None
        self._wake()

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
