"""Whether one object is healthy, judged from the object alone."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

from provisioner.api.manifests import Ref
from provisioner.api.names import Object


class State(IntEnum):
    HEALTHY = 0
    PROGRESSING = 1
    UNHEALTHY = 2


@dataclass(frozen=True)
class Verdict:
    state: State
    detail: str = ""


HEALTHY = Verdict(State.HEALTHY)
UNSEEN = Verdict(State.PROGRESSING, "its controller has not seen the latest spec")

# Each with .k8s.io. Other groups under that domain, such as Gateway API's, come from CRDs.
_BUILT_IN_GROUPS = frozenset(
    {
        *("admissionregistration", "apiextensions", "apiregistration", "certificates", "coordination", "discovery"),
        *(
            "events",
            "flowcontrol.apiserver",
            "networking",
            "node",
            "rbac.authorization",
            "resource",
            "scheduling",
            "storage",
        ),
    }
)


def has_health(ref: Ref) -> bool:
    return (ref.group, ref.kind) in _JUDGES or is_custom(ref)


def is_custom(ref: Ref) -> bool:
    return is_custom_group(ref.group)


def is_custom_group(group: str) -> bool:
    return "." in group and group.removesuffix(".k8s.io") not in _BUILT_IN_GROUPS


def judge(ref: Ref, live: Object | None) -> Verdict:
    if live is None:
        # A finished Job may have removed itself, through ttlSecondsAfterFinished.
        return HEALTHY if ref.kind == "Job" else Verdict(State.UNHEALTHY, "it does not exist")
    if "deletionTimestamp" in live["metadata"]:
        return _progressing("it is being deleted")
    status = found if isinstance(found := live.get("status"), dict) else {}  # A custom resource may hold anything.
    generation = live["metadata"].get("generation", 0)
    observed = status.get("observedGeneration", 0 if ref.group == "apps" else generation)
    if isinstance(observed, int) and observed < generation:
        return UNSEEN
    if is_custom(ref):
        return _custom(status, generation)
    judge_kind = _JUDGES.get((ref.group, ref.kind))
    return judge_kind(live.get("spec") or {}, status) if judge_kind else HEALTHY


def conditions(status: Object) -> list[Object]:
    found = status.get("conditions") if isinstance(status, dict) else None
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def condition(status: Object, kind: str) -> Object:
    return next((each for each in conditions(status) if each.get("type") == kind), {})


def words(source: Object) -> str:
    """The reason and message of a condition, a container's state or a pod's status."""
    return ": ".join(str(source[key]) for key in ("reason", "message") if source.get(key))


def _progressing(detail: str) -> Verdict:
    return Verdict(State.PROGRESSING, detail)


def _failed(cause: Object) -> Verdict:
    return Verdict(State.UNHEALTHY, words(cause) or "it failed")


def _counted(status: Object, wanted: int, **fields: str) -> Verdict | None:
    for word, field in fields.items():
        if status.get(field, 0) < wanted:
            return _progressing(f"{status.get(field, 0)} of {wanted} pods are {word}")
    return None


def _deployment(spec: Object, status: Object) -> Verdict:
    if condition(status, "Progressing").get("reason") == "ProgressDeadlineExceeded":
        return _failed(condition(status, "Progressing"))
    wanted = spec.get("replicas", 1)
    if verdict := _counted(status, wanted, updated="updatedReplicas", available="availableReplicas"):
        return verdict
    if status.get("replicas", 0) > wanted:
        return _progressing("old pods are still being replaced")
    return HEALTHY


def _stateful_set(spec: Object, status: Object) -> Verdict:
    wanted, strategy = spec.get("replicas", 1), spec.get("updateStrategy", {})
    held_back = wanted if strategy.get("type") == "OnDelete" else strategy.get("rollingUpdate", {}).get("partition", 0)
    return (
        _counted(status, wanted, ready="readyReplicas")
        or _counted(status, wanted - held_back, updated="updatedReplicas")
        or HEALTHY
    )


def _daemon_set(spec: Object, status: Object) -> Verdict:
    wanted = status.get("desiredNumberScheduled", 0)
    rolls = spec.get("updateStrategy", {}).get("type") != "OnDelete"
    return (
        _counted(status, wanted if rolls else 0, updated="updatedNumberScheduled")
        or _counted(status, wanted, available="numberAvailable")
        or HEALTHY
    )


def _replica_set(spec: Object, status: Object) -> Verdict:
    return _counted(status, spec.get("replicas", 1), available="availableReplicas") or HEALTHY


def _job(spec: Object, status: Object) -> Verdict:
    if condition(status, "Failed").get("status") == "True":
        return _failed(condition(status, "Failed"))
    if condition(status, "Complete").get("status") == "True" or spec.get("suspend"):
        return HEALTHY
    return _progressing("it has not completed")


def _pod(_spec: Object, status: Object) -> Verdict:
    if status.get("phase") == "Failed":
        return _failed(status)
    if status.get("phase") == "Succeeded" or condition(status, "Ready").get("status") == "True":
        return HEALTHY
    return _progressing("it is not ready")


def _volume_claim(_spec: Object, status: Object) -> Verdict:
    if status.get("phase") == "Lost":
        return Verdict(State.UNHEALTHY, "its volume is lost")
    return HEALTHY if status.get("phase") == "Bound" else _progressing("it is not bound")


def _definition(_spec: Object, status: Object) -> Verdict:
    if condition(status, "NamesAccepted").get("status") == "False":
        return _failed(condition(status, "NamesAccepted"))
    return (
        HEALTHY if condition(status, "Established").get("status") == "True" else _progressing("it is not established")
    )


def _custom(status: Object, generation: int) -> Verdict:
    """As kstatus does: with none of its conditions, an object counts as healthy."""
    for kind, good in (("Stalled", "False"), ("Reconciling", "False"), ("Ready", "True")):
        found = condition(status, kind)
        observed = found.get("observedGeneration")
        if kind == "Ready" and isinstance(observed, int) and 0 < observed < generation:
            return UNSEEN
        if found and found.get("status") != good and (kind == "Ready" or found.get("status") == "True"):
            detail = f"{kind} is {found.get('status')}" + (f": {words(found)}" if words(found) else "")
            return Verdict(State.UNHEALTHY if kind == "Stalled" else State.PROGRESSING, detail)
    return HEALTHY


_JUDGES: dict[tuple[str, str], Callable[[Object, Object], Verdict]] = {
    ("apps", "Deployment"): _deployment,
    ("apps", "StatefulSet"): _stateful_set,
    ("apps", "DaemonSet"): _daemon_set,
    ("apps", "ReplicaSet"): _replica_set,
    ("", "ReplicationController"): _replica_set,
    ("batch", "Job"): _job,
    ("", "Pod"): _pod,
    ("apiextensions.k8s.io", "CustomResourceDefinition"): _definition,
    ("", "PersistentVolumeClaim"): _volume_claim,
}
