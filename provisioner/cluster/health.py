"""Whether one object is healthy, judged from the object alone."""

from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.cluster import built_in_health
from provisioner.cluster.conventions import weighing
from provisioner.cluster.conventions.signal import mapping
from provisioner.cluster.conventions.vocabulary import Tone
from provisioner.cluster.verdict import HEALTHY, UNSEEN, State, Verdict, condition, conditions, noted, words

__all__ = [
    "HEALTHY",
    "UNSEEN",
    "State",
    "Verdict",
    "condition",
    "conditions",
    "has_health",
    "is_behind",
    "is_custom",
    "is_custom_group",
    "judge",
    "may_report",
    "words",
]

# Each with .k8s.io. Other groups under that domain, such as Gateway API's, come from CRDs.
_BUILT_IN_GROUPS = frozenset(
    {
        *("admissionregistration", "apiextensions", "apiregistration", "certificates", "coordination", "discovery"),
        *("events", "flowcontrol.apiserver", "networking", "node", "rbac.authorization", "resource", "scheduling"),
        "storage",
    }
)


def has_health(ref: Ref) -> bool:
    """Whether it has to come up, and so is waited for."""
    return (ref.group, ref.kind) in built_in_health.AWAITED or is_custom(ref)


def may_report(ref: Ref) -> bool:
    """Whether its status can tell of a fault. Any other object is at fault only while it is being deleted."""
    return (ref.group, ref.kind) in built_in_health.JUDGES or is_custom(ref)


def is_custom(ref: Ref) -> bool:
    return is_custom_group(ref.group)


def is_custom_group(group: str) -> bool:
    return "." in group and group.removesuffix(".k8s.io") not in _BUILT_IN_GROUPS


def judge(ref: Ref, live: Object | None) -> Verdict:
    if live is None:
        # A finished Job may have removed itself, through ttlSecondsAfterFinished.
        is_job = (ref.group, ref.kind) == ("batch", "Job")
        return HEALTHY if is_job else Verdict(State.UNHEALTHY, "it does not exist")
    if mapping(live.get("metadata")).get("deletionTimestamp"):
        return built_in_health.deletion(ref, live)
    if is_custom(ref):
        return _custom(ref, live)
    if has_health(ref) and is_behind(ref, live):
        return UNSEEN
    judge_kind = built_in_health.JUDGES.get((ref.group, ref.kind))
    return judge_kind(mapping(live.get("spec")), mapping(live.get("status"))) if judge_kind else HEALTHY


def is_behind(ref: Ref, live: Object) -> bool:
    """Whether the status speaks of an older spec."""
    if is_custom(ref):
        return weighing.is_behind(ref.kind, live)
    generation = mapping(live.get("metadata")).get("generation", 0)
    observed = mapping(live.get("status")).get("observedGeneration", 0 if ref.group == "apps" else generation)
    return isinstance(observed, int) and observed < generation


def _custom(ref: Ref, live: Object) -> Verdict:
    said = weighing.weigh(ref.kind, live)
    if said is weighing.BEHIND:
        return UNSEEN
    if said.tone >= Tone.BUSY:
        return Verdict(State.UNHEALTHY if said.tone is Tone.FAILED else State.PROGRESSING, said.text)
    return noted(said.text)
