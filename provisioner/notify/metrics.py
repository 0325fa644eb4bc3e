"""What the notifications count. controller/metrics.py has the gauge of their problems."""

from prometheus_client import Counter

_TRIES = Counter("provisioner_notifications", "Tries to deliver a notification", ["result"])
SENT, FAILED = _TRIES.labels("Succeeded"), _TRIES.labels("Failed")
