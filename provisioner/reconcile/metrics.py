"""The metrics that the steps count. controller/metrics.py has the rest."""

from prometheus_client import Counter, Histogram

ACTIONS = Counter("provisioner_actions", "Helm actions", ["action", "result"])
ACTION_SECONDS = Histogram(
    "provisioner_action_seconds", "How long Helm ran", ["action"], buckets=(0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 900)
)
REPAIRS = Counter("provisioner_drift_repairs", "Objects that were restored")
