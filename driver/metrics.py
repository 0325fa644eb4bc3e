"""The plugin's Prometheus metrics."""

from prometheus_client import Counter, Gauge, Histogram

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.5, 2, 10)

READY = Gauge("cpu_driver_ready", "1 while the plugin can prepare and pin")
CPUS = Gauge("cpu_driver_cpus", "CPUs by pool", ["pool"])
PREPARED = Gauge("cpu_driver_prepared_claims", "Claims that hold CPUs")
OPERATIONS = Counter("cpu_driver_claim_operations", "The kubelet's requests, per claim", ["operation", "result"])
OPERATION_SECONDS = Histogram("cpu_driver_claim_operation_seconds", "Time per claim", ["operation"], buckets=_BUCKETS)
NRI_SECONDS = Histogram("cpu_driver_nri_reply_seconds", "Time to answer the runtime", ["method"], buckets=_BUCKETS)

# Under the names of kubernetes-sigs/dra-driver-cpu, for the dashboards and alerts that were written for it.
ALLOCATED_CPUS = Gauge("dra_cpu_allocated_cpus", "CPUs that prepared claims hold")
AVAILABLE_CPUS = Gauge("dra_cpu_available_cpus", "CPUs that are neither reserved nor held")
RESERVED_CPUS = Gauge("dra_cpu_reserved_cpus", "CPUs in reservedCPUs")
ACTIVE_CLAIMS = Gauge("dra_cpu_resource_claims_active", "Claims that hold CPUs")
CLAIM_RESULTS = {
    operation: Counter(f"dra_cpu_{operation}_claims", f"The kubelet's requests to {operation}, per claim", ["result"])
    for operation in ("prepare", "unprepare")
}
PREPARE_SECONDS = Histogram(
    "dra_cpu_prepare_claim_duration_seconds",
    "Time to prepare a claim",
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10),
)
CLAIM_SIZE = Histogram("dra_cpu_claim_allocated_cpus", "CPUs of each new claim", buckets=[2**n for n in range(11)])

for _counter in CLAIM_RESULTS.values():  # So that a rate exists before the first failure.
    for _result in ("success", "error", "unknown"):
        _counter.labels(_result)
