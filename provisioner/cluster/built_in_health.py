"""The health of Kubernetes' own kinds, and of a deletion."""

from collections.abc import Callable

from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.text import some_of
from provisioner.cluster.verdict import HEALTHY, State, Verdict, condition, conditions, first_true, noted, words

_Judge = Callable[[Object, Object], Verdict]
# Kubernetes removes these itself, and to remove them by hand would do harm.
_RELEASED_WHEN = {
    "kubernetes.io/pvc-protection": "no pod uses it",
    "kubernetes.io/pv-protection": "no claim is bound to it",
    "foregroundDeletion": "what it owns has gone",
    "customresourcecleanup.apiextensions.k8s.io": "its custom resources have gone",
}
_NO_BACKEND_YET = ("MissingEndpoints", "EndpointsNotFound", "FailedDiscoveryCheck")


def deletion(ref: Ref, live: Object) -> Verdict:
    if (ref.group, ref.kind) == ("", "Namespace"):
        held = [
            entry.get("message", "") for entry in conditions(live.get("status", {})) if entry.get("status") == "True"
        ]
        if any(held):
            return _progressing(f"it is being deleted, and waits for what is in it: {'; '.join(filter(None, held))}")
    finalizers = live["metadata"].get("finalizers") or []
    if not finalizers:
        return _progressing("it is being deleted")
    if foreign := [name for name in finalizers if name not in _RELEASED_WHEN]:
        noun, them = ("finalizers", "them") if foreign[1:] else ("finalizer", "it")
        return _progressing(
            f"it is being deleted, and waits for the {noun} {some_of(foreign)}; "
            f"mend the controller that should remove {them}, or remove {them} by hand"
        )
    return _progressing(
        f"it is being deleted, and the finalizer {finalizers[0]} holds it until {_RELEASED_WHEN[finalizers[0]]}"
    )


def _progressing(detail: str) -> Verdict:
    return Verdict(State.PROGRESSING, detail)


def _failed(cause: Object) -> Verdict:
    return Verdict(State.UNHEALTHY, words(cause) or "it failed")


def _counted(status: Object, wanted: int, **fields: str) -> Verdict | None:
    for word, field in fields.items():
        if status.get(field, 0) < wanted:
            return _progressing(f"{status.get(field, 0)} of {wanted} pods are {word}")
    return None


def _outdated(updated: int, total: int) -> str:
    return f"{total - updated} of {total} pods do not have the new template"


def _held_back(strategy: Object, updated: int, wanted: int) -> Verdict:
    """For a workload that has come as far as its strategy lets it."""
    if updated >= wanted:
        return HEALTHY
    if strategy.get("type") == "OnDelete":
        return noted(f"{_outdated(updated, wanted)}, since its update strategy is OnDelete; delete them to go on")
    return noted(f"{_outdated(updated, wanted)}, since its partition holds them back; lower it to go on")


def _deployment(spec: Object, status: Object) -> Verdict:
    if spec.get("paused"):
        return _paused_deployment(spec, status)
    if condition(status, "Progressing").get("reason") == "ProgressDeadlineExceeded":
        return _failed(condition(status, "Progressing"))
    wanted = spec.get("replicas", 1)
    if verdict := _counted(status, wanted, updated="updatedReplicas", available="availableReplicas"):
        return verdict
    if status.get("replicas", 0) > wanted:
        return _progressing("old pods are still being replaced")
    return HEALTHY


def _paused_deployment(spec: Object, status: Object) -> Verdict:
    """It need not roll out, but the pods that it has must work."""
    present, available, updated = (status.get(key, 0) for key in ("replicas", "availableReplicas", "updatedReplicas"))
    total = max(present, available + status.get("unavailableReplicas", 0))
    note = "it is paused"
    if updated < present:
        note += f", and {_outdated(updated, present)}"
    elif spec.get("replicas", 1) and not total:
        note += ", and has no pods"
    note += "; set spec.paused to false to go on"
    if available >= total:
        return noted(note)
    has_given_up = condition(status, "Progressing").get("reason") == "ProgressDeadlineExceeded"
    detail = f"it is paused, and {available} of {total} pods are available"
    return Verdict(State.UNHEALTHY if has_given_up else State.PROGRESSING, detail, note)


def _stateful_set(spec: Object, status: Object) -> Verdict:
    wanted, strategy = spec.get("replicas", 1), spec.get("updateStrategy") or {}
    partition = (strategy.get("rollingUpdate") or {}).get("partition", 0)
    held_back = wanted if strategy.get("type") == "OnDelete" else partition
    return (
        _counted(status, wanted, ready="readyReplicas")
        or _counted(status, wanted if spec.get("minReadySeconds") else 0, available="availableReplicas")
        or _counted(status, wanted - held_back, updated="updatedReplicas")
        or _held_back(strategy, status.get("updatedReplicas", 0), wanted)
    )


def _daemon_set(spec: Object, status: Object) -> Verdict:
    wanted, strategy = status.get("desiredNumberScheduled", 0), spec.get("updateStrategy") or {}
    return (
        _counted(status, 0 if strategy.get("type") == "OnDelete" else wanted, updated="updatedNumberScheduled")
        or _counted(status, wanted, available="numberAvailable")
        or _held_back(strategy, status.get("updatedNumberScheduled", 0), wanted)
    )


def _replica_set(spec: Object, status: Object) -> Verdict:
    return _counted(status, spec.get("replicas", 1), available="availableReplicas") or HEALTHY


def _job(spec: Object, status: Object) -> Verdict:
    if failure := first_true(status, "Failed", "FailureTarget"):  # The second comes first, while its pods end.
        return _failed(failure)
    if first_true(status, "Complete"):
        return HEALTHY
    if spec.get("suspend"):
        return noted("it is suspended, and has not completed; set spec.suspend to false to run it")
    return _progressing("it has not completed")


def _pod(_spec: Object, status: Object) -> Verdict:
    if status.get("phase") == "Failed":
        return _failed(status)
    if status.get("phase") == "Succeeded" or first_true(status, "Ready"):
        return HEALTHY
    return _progressing("it is not ready")


def _volume_claim(_spec: Object, status: Object) -> Verdict:
    if status.get("phase") == "Lost":
        return Verdict(State.UNHEALTHY, "its volume is lost")
    if status.get("phase") != "Bound":
        return _progressing("it is not bound")
    error = first_true(status, "ControllerResizeError", "NodeResizeError", "ModifyVolumeError")
    changes = [
        *status.get("allocatedResourceStatuses", {}).values(),
        status.get("modifyVolumeStatus", {}).get("status", ""),
    ]
    if refused := [change for change in changes if change.endswith(("Infeasible", "Failed"))]:
        return Verdict(State.UNHEALTHY, f"its volume cannot be changed as asked: {words(error) or refused[0]}")
    return noted(f"its volume is not yet changed as asked: {words(error) or error['type']}") if error else HEALTHY


def _definition(_spec: Object, status: Object) -> Verdict:
    if condition(status, "NamesAccepted").get("status") == "False":
        return _failed(condition(status, "NamesAccepted"))
    return HEALTHY if first_true(status, "Established") else _progressing("it is not established")


def _api_service(_spec: Object, status: Object) -> Verdict:
    available = condition(status, "Available")
    if available.get("status") == "False":
        detail = f"it is not available: {words(available)}".removesuffix(": ")
        return Verdict(State.UNHEALTHY, detail, needs_pods=available.get("reason") in _NO_BACKEND_YET)
    return HEALTHY if available.get("status") == "True" else _progressing("it is not available yet")


def _volume(_spec: Object, status: Object) -> Verdict:
    return _failed(status) if status.get("phase") == "Failed" else HEALTHY


def _attachment(_spec: Object, status: Object) -> Verdict:
    error = status.get("attachError")
    return _failed(error) if error and not status.get("attached") else HEALTHY


def _signing_request(_spec: Object, status: Object) -> Verdict:
    refusal = first_true(status, "Denied", "Failed")
    return Verdict(State.UNHEALTHY, f"{refusal['type']} is True: {words(refusal)}") if refusal else HEALTHY


def _flow_schema(_spec: Object, status: Object) -> Verdict:
    """Its priority level may be a moment behind it."""
    dangling = first_true(status, "Dangling")
    return _progressing(f"it has no effect: {words(dangling)}") if dangling else HEALTHY


def _disruption_budget(_spec: Object, status: Object) -> Verdict:
    """Its pods run all the same."""
    allowed = condition(status, "DisruptionAllowed")
    return noted(f"it blocks every eviction: {words(allowed)}") if allowed.get("reason") == "SyncFailed" else HEALTHY


def _admission_policy(_spec: Object, status: Object) -> Verdict:
    """The server's check of types is only advice."""
    for doubt in status.get("typeChecking", {}).get("expressionWarnings") or []:
        return noted(f"{doubt.get('fieldRef')} may fail: {doubt.get('warning')}")
    return HEALTHY


AWAITED: dict[tuple[str, str], _Judge] = {
    ("apps", "Deployment"): _deployment,
    ("apps", "StatefulSet"): _stateful_set,
    ("apps", "DaemonSet"): _daemon_set,
    ("apps", "ReplicaSet"): _replica_set,
    ("", "ReplicationController"): _replica_set,
    ("batch", "Job"): _job,
    ("", "Pod"): _pod,
    ("apiextensions.k8s.io", "CustomResourceDefinition"): _definition,
    ("", "PersistentVolumeClaim"): _volume_claim,
    ("apiregistration.k8s.io", "APIService"): _api_service,
}
JUDGES: dict[tuple[str, str], _Judge] = AWAITED | {
    ("", "PersistentVolume"): _volume,
    ("storage.k8s.io", "VolumeAttachment"): _attachment,
    ("certificates.k8s.io", "CertificateSigningRequest"): _signing_request,
    ("flowcontrol.apiserver.k8s.io", "FlowSchema"): _flow_schema,
    ("policy", "PodDisruptionBudget"): _disruption_budget,
    ("admissionregistration.k8s.io", "ValidatingAdmissionPolicy"): _admission_policy,
}
