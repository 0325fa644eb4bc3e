"""What /metrics shows. docs/operation.md describes each."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from prometheus_client import Counter, Gauge
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from provisioner.api.order import Node
from provisioner.controller.tracked import Tracked
from provisioner.reconcile.metrics import ACTION_SECONDS as ACTION_SECONDS
from provisioner.reconcile.metrics import ACTIONS as ACTIONS
from provisioner.reconcile.metrics import REPAIRS as REPAIRS

RECONCILE_ERRORS = Counter("provisioner_reconcile_errors", "Reconciles that could not finish")
QUEUE_DEPTH = Gauge("provisioner_queue_depth", "Bundles that are being reconciled or wait for it")
HELM_WAITING = Gauge("provisioner_helm_waiting", "Helm processes that count toward --max-waiting")
LEADER = Gauge("provisioner_leader", "Whether this process may work", ["shard"])


class Readiness(Collector):
    def __init__(self, bundles: Callable[[], Iterable[Node]]) -> None:
        self._bundles = bundles

    def collect(self) -> Iterator[Metric]:
        family = GaugeMetricFamily("provisioner_bundle_ready", "Whether a bundle is Ready", labels=["name", "reason"])
        for node in self._bundles():
            family.add_metric([node.name, node.reason or ("Deleting" if node.deleting else "Pending")], node.ready)
        yield family


class Sources(Collector):
    def __init__(self, tracked: Mapping[str, Tracked]) -> None:
        self._tracked = tracked

    def collect(self) -> Iterator[Metric]:
        family = GaugeMetricFamily("provisioner_source_up", "Whether a bundle's last fetch worked", labels=["name"])
        for name, bundle in list(self._tracked.items()):
            follower = bundle.state.source.follower
            if follower.error or follower.snapshot:
                family.add_metric([name], not follower.error)
        yield family


class Troubles(Collector):
    def __init__(self, tracked: Mapping[str, Tracked]) -> None:
        self._tracked = tracked

    def collect(self) -> Iterator[Metric]:
        warning = GaugeMetricFamily("provisioner_bundle_warning", "Whether a bundle has warnings", labels=["name"])
        problems = GaugeMetricFamily(
            "provisioner_notification_problems", "What keeps a bundle's notifications from arriving", labels=["name"]
        )
        for name, bundle in list(self._tracked.items()):
            if bundle.notifications:
                warning.add_metric([name], bundle.notifications.has_warnings)
                problems.add_metric([name], bundle.notifications.problems)
        yield from (warning, problems)
