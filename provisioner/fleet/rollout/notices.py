"""The Events and the notification that a set's status amounts to."""

from collections.abc import Iterator

from provisioner.api.set_status import SetStatus
from provisioner.api.status import READY, STALLED, UNPACKED
from provisioner.api.text import some_of
from provisioner.fleet.rollout.plan import StageState
from provisioner.fleet.rollout.standing import State as ClusterState
from provisioner.notify import wording
from provisioner.notify.decide import Situation
from provisioner.reconcile.notices import Notice


def notices(before: SetStatus, after: SetStatus) -> Iterator[Notice]:
    rollout = after.rollout
    is_new = bool(rollout and (not before.rollout or before.rollout.id != rollout.id))
    if rollout and is_new:
        content = ", ".join(f"{pin.bundle} {pin.revision or pin.digest[:19]}" for pin in rollout.pins if pin.digest)
        yield Notice("RolloutStarted", f"Began the rollout {rollout.id}" + (f" of {content}" if content else ""))
    if rollout and (is_new or not (before.rollout and before.rollout.completion_time)):
        passed = set() if is_new else {stage.name for stage in before.stages if stage.state == StageState.PASSED}
        for stage in after.stages:
            if stage.state == StageState.PASSED and stage.name not in passed:
                yield Notice("StagePassed", f"{stage.name} has passed, with {stage.ready} of {stage.matched} ready")
    for given in after.answers if after.answers != before.answers else ():
        words = f"{given.request}: {given.refusal}" if given.refusal else given.request
        yield Notice("RequestRefused" if given.refusal else "RequestGranted", words, bool(given.refusal))
    if kept := sorted(_kept(after) - _kept(before)):
        yield Notice("ClustersKept", f"The bundles stay in {some_of(kept)}, which the set no longer places", True)
    was, now = before.condition(UNPACKED), after.condition(UNPACKED)
    if now and now.reason == "UnpackFailed" != (was and was.reason) and _headline(after)[0] != "UnpackFailed":
        yield Notice(now.reason, now.message, True)
    ready, (reason, is_stalled) = after.condition(READY), _headline(after)
    if ready and (reason, is_stalled) != _headline(before) and reason not in ("Progressing", "Unpacking"):
        yield Notice(reason, ready.message, is_stalled)


def situation(name: str, status: SetStatus, *, deleting: bool) -> Situation | None:
    if stalled := status.condition(STALLED):
        step = f"See every cause and cluster: kubectl bundle set status {name}"
        return wording.failed(f"bundle set {name}", stalled, step, deleting=deleting)
    if (ready := status.condition(READY)) and ready.status == "True" and not deleting:
        return wording.recovered(f"bundle set {name}", ready)
    return None


def deleted(name: str) -> Situation:
    return wording.deleted(name, "Bundle set")


def _kept(status: SetStatus) -> set[str]:
    return {cluster.name for cluster in status.clusters if cluster.state == ClusterState.KEPT}


def _headline(status: SetStatus) -> tuple[str, bool]:
    ready = status.condition(READY)
    return ready.reason if ready else "", status.condition(STALLED) is not None
