"""What /metrics shows. docs/operation.md describes each."""

from collections.abc import Callable, Iterable, Iterator

from prometheus_client import Counter, Gauge, Histogram
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from provisioner.api.order import Node

ACTIONS = Counter("provisioner_actions", "Helm actions", ["action", "result"])
ACTION_SECONDS = Histogram(
    "provisioner_action_seconds", "How long Helm ran", ["action"], buckets=(0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 900)
)
RECONCILE_ERRORS = Counter("provisioner_reconcile_errors", "Reconciles that could not finish")
REPAIRS = Counter("provisioner_drift_repairs", "Objects that were restored")
QUEUE_DEPTH = Gauge("provisioner_queue_depth", "Bundles that are being reconciled or wait for it")
LEADER = Gauge("provisioner_leader", "Whether this process may work", ["shard"])


class Readiness(Collector):
    def __init__(self, bundles: Callable[[], Iterable[Node]]) -> None:
        self._bundles = bundles

    def collect(self) -> Iterator[Metric]:
        family = GaugeMetricFamily("provisioner_bundle_ready", "Whether a bundle is Ready", labels=["name", "reason"])
        for each in self._bundles():
            family.add_metric([each.name, each.reason or ("Deleting" if each.deleting else "Pending")], each.ready)
        yield family
