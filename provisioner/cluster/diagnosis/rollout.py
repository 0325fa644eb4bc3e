"""What an unfinished update of a workload means: whether its old pods serve, and which of them block it. Pure."""

from collections.abc import Sequence
from dataclasses import replace

from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.cluster.diagnosis.finding import Finding
from provisioner.cluster.diagnosis.owned import Member, is_current_replica_set
from provisioner.cluster.health import condition
from provisioner.cluster.verdict import first_true

_TEMPLATE_GENERATION = "deprecated.daemonset.template.generation"


def old_pods(ref: Ref, live: Object, members: Sequence[Member]) -> str:
    """Such as "2 of 2 old pods still serve". Empty unless an update is under way."""
    spec, status, bodies = live["spec"], live.get("status", {}), [body for _, body in members]
    if ref.kind == "Deployment":
        old = [body for body in bodies if not is_current_replica_set(body, live)]
        is_updating = bool(old) and condition(status, "Progressing").get("reason") != "NewReplicaSetAvailable"
        serving = sum(body.get("status", {}).get("readyReplicas", 0) for body in old)
    elif ref.kind == "StatefulSet":
        old = [pod for pod in bodies if is_outdated(pod, ref, live)]
        is_updating = status.get("currentRevision") != status.get("updateRevision")
        serving = sum(map(_is_ready, old))
    elif ref.kind == "DaemonSet":
        old = [pod for pod in bodies if is_outdated(pod, ref, live)]
        is_updating = bool(old) or live["metadata"].get("annotations", {}).get(_TEMPLATE_GENERATION, "1") != "1"
        serving = sum(map(_is_ready, old))
    else:
        return ""
    if not is_updating:
        return ""
    if not serving:
        return "" if status.get("readyReplicas") or status.get("numberReady") else "no old pod still serves"
    wanted = max(serving, status.get("desiredNumberScheduled") or spec.get("replicas", 1))
    return f"{serving} of {wanted} old pods still serve{'s' * (serving == 1)}"


def is_outdated(pod: Object, ref: Ref, owner: Object) -> bool:
    """Whether it was made from an earlier template than its owner has now."""
    labels = pod["metadata"].get("labels", {})
    if ref.kind == "StatefulSet":
        own, current = labels.get("controller-revision-hash"), owner.get("status", {}).get("updateRevision")
    elif ref.kind == "DaemonSet":
        own = labels.get("pod-template-generation")
        current = owner["metadata"].get("annotations", {}).get(_TEMPLATE_GENERATION)
    else:
        return False
    return bool(own and current and own != current)


def with_way_out(ref: Ref, live: Object, pods: Sequence[Finding]) -> list[Finding]:
    """A failing pod of an earlier template that will not be replaced needs no fix but its deletion."""
    stuck = [pod.ref.name for pod in pods if pod.is_outdated and pod.state and pod.cause and _stays(pod, ref, live)]
    command = f"`kubectl delete pod -n {ref.namespace} {' '.join(stuck)}`"

    def explained(pod: Finding) -> Finding:
        assert pod.cause
        text = f"it keeps an earlier template, and the {ref.kind} will not replace it; run {command}"
        return replace(pod, cause=replace(pod.cause, text=f"{text}. Its fault: {pod.cause.text}", fix=""))

    return [explained(pod) if pod.ref.name in stuck else pod for pod in pods]


def _stays(pod: Finding, ref: Ref, live: Object) -> bool:
    spec = live["spec"]
    strategy = spec.get("updateStrategy", {})
    if strategy.get("type") == "OnDelete":
        return True
    if ref.kind != "StatefulSet" or spec.get("podManagementPolicy") == "Parallel" or pod.progress is None:
        return False
    # In order, it updates nothing until all its pods are ready. Below the partition, a new pod would be the same.
    number, first = pod.ref.name.rpartition("-")[2], spec.get("ordinals", {}).get("start", 0)
    return number.isdigit() and int(number) - first >= strategy.get("rollingUpdate", {}).get("partition", 0)


def _is_ready(pod: Object) -> bool:
    return bool(first_true(pod.get("status", {}), "Ready"))
