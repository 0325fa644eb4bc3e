"""The plugin's Prometheus metrics."""

from prometheus_client import Counter, Gauge, Histogram

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.5, 2, 10)

READY = Gauge("cpu_driver_ready", "1 while the plugin can prepare and pin")
CPUS = Gauge("cpu_driver_cpus", "CPUs by pool", ["pool"])
PREPARED = Gauge("cpu_driver_prepared_claims", "Claims that hold CPUs")
OPERATIONS = Counter("cpu_driver_claim_operations", "The kubelet's requests, per claim", ["operation", "result"])
OPERATION_SECONDS = Histogram("cpu_driver_claim_operation_seconds", "Time per claim", ["operation"], buckets=_BUCKETS)
NRI_SECONDS = Histogram("cpu_driver_nri_reply_seconds", "Time to answer the runtime", ["method"], buckets=_BUCKETS)
