"""What looks like a fault, and is Kubernetes waiting as designed. It stays Progressing until `timeout`. Pure."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from provisioner.api.names import Object
from provisioner.cluster.diagnosis.finding import Finding
from provisioner.cluster.health import State
from provisioner.cluster.verdict import first_true

# The reasons of the Cluster Autoscaler's and of Karpenter's Events on a pod.
NODE_IS_COMING = ("TriggeredScaleUp", "Nominated")
NO_NODE_IS_COMING = ("NotTriggerScaleUp", "FailedScaleUp")
TRIES_LEFT = "; the Job is within its backoffLimit"

_PASSES_BY_ITSELF = re.compile(
    # A node is being drained.
    r"node\(s\) were unschedulable|node\.kubernetes\.io/unschedulable"
    r"|ToBeDeletedByClusterAutoscaler|karpenter\.sh/disrupt"
    # A volume is on its way, or its last node has yet to let go of it.
    r"|Multi-Attach error|waiting for ephemeral volume controller"
    r"|(?:Unable to attach or mount volumes|AttachVolume\.Attach failed|binding volumes|failed to provision volume)"
    r".*(?:timed out waiting|context deadline exceeded|code = Aborted)"
    # The kubelet takes its pulls in turn.
    r"|pull QPS exceeded"
)


def passes_by_itself(complaint: str) -> bool:
    return bool(_PASSES_BY_ITSELF.search(complaint))


def with_retries(job: Object, pods: Sequence[Finding]) -> list[Finding]:
    """The pods of a Job. While it has tries left, one that has failed is no failure of the Job."""
    if not _tries_again(job, pods):
        return list(pods)
    return [_excused(pod) if _is_failed_try(pod) else pod for pod in pods]


def _tries_again(job: Object, pods: Sequence[Finding]) -> bool:
    spec, status = job["spec"], job.get("status", {})
    if first_true(status, "Failed", "FailureTarget"):
        return False
    if spec.get("podFailurePolicy"):  # Only its controller knows which tries count.
        return True
    return bool(max(sum(map(_is_failed_try, pods)), status.get("failed", 0)) <= spec.get("backoffLimit", 6))


def _is_failed_try(pod: Finding) -> bool:
    """A command that cannot be started will fare no better next time."""
    if pod.cause and pod.cause.never_started:
        return False
    return pod.state is State.UNHEALTHY and (pod.progress is None or bool(pod.cause and pod.cause.crashed))


def _excused(pod: Finding) -> Finding:
    cause = pod.cause and replace(pod.cause, text=pod.cause.text + TRIES_LEFT, certain_at=math.inf, is_try=True)
    return replace(pod, state=State.PROGRESSING, cause=cause)
