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


def has_health(ref: Ref) -> bool:
    return (ref.group, ref.kind) in _JUDGES


def judge(ref: Ref, live: Object | None) -> Verdict:
    if live is None:
        # A finished Job may have removed itself, through ttlSecondsAfterFinished.
        return HEALTHY if ref.kind == "Job" else Verdict(State.UNHEALTHY, "it does not exist")
    if "deletionTimestamp" in live["metadata"]:
        return _progressing("it is being deleted")
    status = live.get("status") or {}
    generation = live["metadata"].get("generation", 0)
    if status.get("observedGeneration", 0 if ref.group == "apps" else generation) < generation:
        return _progressing("its controller has not seen the latest spec")
    return _JUDGES[ref.group, ref.kind](live.get("spec") or {}, status)


def condition(status: Object, kind: str) -> Object:
    return next((each for each in status.get("conditions") or [] if each.get("type") == kind), {})


def _progressing(detail: str) -> Verdict:
    return Verdict(State.PROGRESSING, detail)


def _failed(cause: Object) -> Verdict:
    return Verdict(State.UNHEALTHY, ": ".join(filter(None, (cause.get("reason"), cause.get("message")))) or "it failed")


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


_JUDGES: dict[tuple[str, str], Callable[[Object, Object], Verdict]] = {
    ("apps", "Deployment"): _deployment,
    ("apps", "StatefulSet"): _stateful_set,
    ("apps", "DaemonSet"): _daemon_set,
    ("apps", "ReplicaSet"): _replica_set,
    ("", "ReplicationController"): _replica_set,
    ("batch", "Job"): _job,
    ("", "Pod"): _pod,
    ("", "PersistentVolumeClaim"): _volume_claim,
}
