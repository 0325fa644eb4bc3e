"""Wakes a bundle when an object changes that its `valuesFrom` names in installNamespace.

The system namespace is always watched, by controller/triggers.py.
"""

from collections.abc import Callable

from provisioner.api.config_spec import Config
from provisioner.cluster.references.news import News, Topic
from provisioner.reconcile.target import Target


class ValuesWatch:
    def __init__(self, news: News, wake: Callable[[], None]) -> None:
        self._news = news
        self._wake = wake
        self._topics: set[Topic] = set()

    async def follow(self, config: Config, target: Target) -> None:
        """Call it before the objects are read, so that no change falls between the two."""
        wanted = set()
        for kind, name in {entry.reference for entry in config.values_from if entry.namespace == target.namespace}:
            if resource := await target.discovery.find("v1", kind):
                wanted.add(Topic(resource, target.namespace, name))
        for topic in wanted - self._topics:
            self._topics.add(topic)
            await self._news.follow(topic, self._hear)
        self._keep_only(wanted)

    def stop(self) -> None:
        self._keep_only(set())

    def _keep_only(self, wanted: set[Topic]) -> None:
        for topic in self._topics - wanted:
            self._news.unfollow(topic, self._hear)
        self._topics &= wanted

    def _hear(self, _: Topic) -> None:
        self._wake()
