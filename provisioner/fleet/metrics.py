"""What the hub adds to /metrics. docs/operation.md describes each."""

from collections.abc import Callable, Iterable, Iterator

from prometheus_client import Counter
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from provisioner.api.set_status import SetStatus, Summary
from provisioner.api.status import READY
from provisioner.fleet.rollout.view import View

WRITES = Counter("provisioner_member_writes", "The hub's writes to member clusters", ["action"])


class Fleet(Collector):
    def __init__(
        self, sets: Callable[[], Iterable[tuple[str, SetStatus, int]]], members: Callable[[], Iterable[View]]
    ) -> None:
        """Each set comes with its name, and the number of its notifications' problems."""
        self._sets, self._members = sets, members

    def collect(self) -> Iterator[Metric]:
        ready = GaugeMetricFamily("provisioner_set_ready", "Whether a set is Ready", labels=["name", "reason"])
        clusters = GaugeMetricFamily("provisioner_set_clusters", "A set's clusters", labels=["name", "state"])
        problems = GaugeMetricFamily(
            "provisioner_set_notification_problems", "What keeps a set's notifications from arriving", labels=["name"]
        )
        for name, status, count in self._sets():
            if condition := status.condition(READY):
                ready.add_metric([name, condition.reason], condition.status == "True")
            for state in Summary.model_fields:
                clusters.add_metric([name, state], getattr(status.summary, state))
            problems.add_metric([name], count)
        up = GaugeMetricFamily("provisioner_member_up", "Whether the hub can work on a cluster", labels=["cluster"])
        for name, is_up in {view.name: not view.problem for view in self._members()}.items():
            up.add_metric([name], is_up)
        yield from (ready, clusters, problems, up)
