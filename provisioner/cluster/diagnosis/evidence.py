"""What Kubernetes says is wrong with one object, from its status and its Events. Pure."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from provisioner.api.failures import Stage
from provisioner.api.names import Object
from provisioner.api.text import epoch, one_line
from provisioner.cluster.diagnosis import waits
from provisioner.cluster.diagnosis.finding import Cause, Finding, LogSource, Progress
from provisioner.cluster.health import State, condition, conditions, words
from provisioner.cluster.verdict import first_true

PATIENCE = 5.0  # Helm creates objects together, so one may complain of another that is about to exist.
PROBE_PATIENCE = 15.0  # Or the probe's own allowance, if that is longer.
STEADY = (10.0, 60.0)  # How long a container must run after a crash: at least, and after one that stands alone.
FIRST_CYCLE, LONGEST_CYCLE = 120.0, 1800.0  # After a longer run than these, a first or a later crash stands alone.
LONGEST_MARGIN = 300.0  # By which the next run must outlast the last.
PROBE_PROOF = 30.0  # How long a pod must stay ready after it has dropped out.
FAILED_POD_MATTERS_FOR = 60.0  # An evicted pod stays for ever, long after it was replaced.
SLOW_PULL = 10.0  # A quicker one is not worth a mention.

_STARTING = ("", "ContainerCreating", "PodInitializing")
_NOT_STARTED = ("StartError", "ContainerCannotRun", "CreateContainerError")
_BACK_OFF = re.compile(r'^Back-off [^"]*"[^"]*"(?:: |$)')


def event_time(event: Object) -> float:
    stamp = (event.get("series") or {}).get("lastObservedTime") or event.get("lastTimestamp") or event.get("eventTime")
    return epoch(stamp or event["metadata"]["creationTimestamp"])


def of_object(live: Object, events: Sequence[Object]) -> Cause | None:
    """`events` are the object's, oldest first."""
    for entry in conditions(live.get("status") or {}):
        if entry.get("status") == "True" and re.search("Fail|Error|Degraded", str(entry.get("type"))) and words(entry):
            return Cause(one_line(words(entry)), _time(entry.get("lastTransitionTime")) + PATIENCE)
    if cause := standing_complaint(events):
        return cause
    if live.get("kind") == "PersistentVolumeClaim" and events:  # It tells what the claim waits for.
        return Cause(_event_text(events[-1]), math.inf)
    return None


def of_custom(finding: Finding, events: Sequence[Object], *, is_unseen: bool) -> Cause | None:
    """The complaint about a custom resource that is not healthy, after what its status says."""
    if not (cause := standing_complaint(events)):
        return None
    is_repeated = cause.text.partition(": ")[2] in finding.summary
    cause = replace(cause, text=finding.summary if is_repeated else f"{finding.summary}; {cause.text}")
    if finding.state is State.UNHEALTHY:
        return replace(cause, certain_at=0, stage=None)
    return replace(cause, certain_at=math.inf) if is_unseen else cause  # It may be about the spec before.


def of_removed_job(events: Sequence[Object], awaited_until: float, now: float) -> Cause | None:
    if cause := standing_complaint(events):
        return Cause(cause.text, stage=Stage.FINISHED)
    return Cause("it was removed before its result was seen", math.inf, awaited_until) if now < awaited_until else None


def of_pod(pod: Object, events: Sequence[Object], now: float) -> Cause | None:
    status = pod["status"]
    if status.get("phase") == "Succeeded":
        return None
    if status.get("phase") == "Failed" and status.get("reason"):  # Evicted, rejected by its node, out of time.
        ran = ended_at(pod) - _time(status.get("startTime") or pod["metadata"]["creationTimestamp"])
        return Cause(one_line(words(status)), stage=Stage.RUNNING, proof=_proof_after_crash(ran, 1))
    found = [
        cause
        for kind in ("initContainer", "container")
        for container in status.get(f"{kind}Statuses") or []
        if (cause := _of_container(pod, kind, container, events, now))
    ]
    if found:
        return min(found, key=lambda cause: cause.certain_at)
    if first_true(status, "Ready"):
        return None
    scheduled = condition(status, "PodScheduled")
    if scheduled.get("status") == "False" and scheduled.get("message"):
        return _of_unscheduled(pod, scheduled, events)
    if not has_running_container(pod):
        if not pod["spec"].get("nodeName"):
            return standing_complaint(events, Stage.SCHEDULING)
        on_node = [event for event in events if _is_from_the_node(event)]
        return standing_complaint(on_node, Stage.PREPARING) or _slow_pull(on_node, now)
    ready = condition(status, "Ready")
    if first_true(status, "ContainersReady") and words(ready):  # A readiness gate.
        return Cause(one_line(words(ready)), math.inf)
    return standing_complaint([event for event in events if event["reason"] == "NodeNotReady"], Stage.SERVING)


def progress(pod: Object, events: Sequence[Object], cause: Cause | None) -> Progress | None:
    """None if it has ended."""
    status = pod["status"]
    if status.get("phase") in ("Succeeded", "Failed"):
        return None
    ready, containers = condition(status, "Ready"), status.get("containerStatuses") or []
    starts = [container["state"].get("running", {}).get("startedAt") for container in containers]
    ready_since = _time(ready.get("lastTransitionTime")) if ready.get("status") == "True" else math.inf
    running_since = max(map(_time, starts)) if starts and all(starts) else ready_since
    if ready_since < math.inf:
        stage = Stage.SERVING
    elif has_running_container(pod):
        stage = Stage.RUNNING
    elif any(event["involvedObject"].get("fieldPath") for event in events):
        stage = Stage.STARTING
    else:
        has_a_node = pod["spec"].get("nodeName") or (cause and cause.certain_at == math.inf)  # Or one is coming.
        stage = Stage.PREPARING if has_a_node else Stage.SCHEDULING
    return Progress(stage, running_since, ready_since)


def ended_at(pod: Object) -> float:
    """For a pod that has failed."""
    stamps = (found.get("lastTransitionTime") for found in conditions(pod["status"]))
    return max(map(_time, (pod["metadata"]["creationTimestamp"], *stamps)))


def proof_after(quiet: float) -> float:
    """How long it must go well, if it went well for this long before it failed again."""
    return max(STEADY[0], quiet + min(quiet, LONGEST_MARGIN))


def has_moved_on(events: Sequence[Object]) -> bool:
    return bool(events) and not standing_complaint(events)


def _proof_after_crash(ran: float, crashes: int) -> float:
    return STEADY[1] if ran > (LONGEST_CYCLE if crashes > 1 else FIRST_CYCLE) else proof_after(ran)


def _of_unscheduled(pod: Object, scheduled: Object, events: Sequence[Object]) -> Cause:
    if gates := [gate["name"] for gate in pod["spec"].get("schedulingGates") or []]:
        return Cause(f"it waits for its scheduling gates to be lifted: {', '.join(gates)}", math.inf)
    # The second half says only that evicting other pods would not help.
    text = re.sub(r",? (?:no new claims to deallocate, |still not schedulable, )?preemption: .*", "", words(scheduled))
    text = one_line(text).rstrip(".")
    if node := pod["status"].get("nominatedNodeName"):
        return Cause(f"it waits for room on the node {node}; {text}", math.inf)
    autoscalers = {_source(event) for event in events if event["reason"] in waits.NODE_IS_COMING}
    answers = [
        event
        for event in events
        if event["reason"] in (*waits.NODE_IS_COMING, *waits.NO_NODE_IS_COMING)
        or (_complains(event) and _source(event) in autoscalers - {"None"})
    ]
    if answers and answers[-1]["reason"] in waits.NODE_IS_COMING:
        return Cause(f"it waits for a node ({_event_text(answers[-1])}); {text}", math.inf)
    text += f"; {_event_text(answers[-1])}" if answers else ""
    return _complaint(text, _time(scheduled.get("lastTransitionTime")) + PATIENCE, Stage.SCHEDULING)


def _is_from_the_node(event: Object) -> bool:
    """Whatever was said while it waited for a node is over once it has one."""
    is_about_placing = event["reason"] in ("FailedScheduling", *waits.NO_NODE_IS_COMING)
    return not is_about_placing and "scheduler" not in _source(event)


def _slow_pull(events: Sequence[Object], now: float) -> Cause | None:
    if events and events[-1]["reason"] == "Pulling" and now > event_time(events[-1]) + SLOW_PULL:
        return Cause(_message(events[-1]), math.inf)
    return None


def _complaint(text: str, certain_at: float, stage: Stage) -> Cause:
    return Cause(text, math.inf if waits.passes_by_itself(text) else certain_at, stage=stage)


def has_running_container(pod: Object) -> bool:
    sidecars = {
        container["name"] for container in pod["spec"].get("initContainers") or [] if container.get("restartPolicy")
    }
    statuses = [*(pod["status"].get("initContainerStatuses") or []), *(pod["status"].get("containerStatuses") or [])]
    return any("running" in container["state"] for container in statuses if container["name"] not in sidecars)


def _of_container(pod: Object, kind: str, status: Object, events: Sequence[Object], now: float) -> Cause | None:
    name, state = status["name"], status["state"]
    spec: Object = next((container for container in pod["spec"][f"{kind}s"] if container["name"] == name), {})
    events = [event for event in events if event["involvedObject"].get("fieldPath") == f"spec.{kind}s{{{name}}}"]
    subject = f"{'init ' if kind == 'initContainer' else ''}container {name}"
    place = (pod["metadata"]["namespace"], pod["metadata"]["name"], name)

    waiting = state.get("waiting", {})
    if waiting.get("reason", "") not in (*_STARTING, "CrashLoopBackOff", "RunContainerError"):
        certain_at = _time(pod["metadata"]["creationTimestamp"]) + _grace(waiting)
        return _complaint(f"{subject}: {_why_it_waits(waiting, events)}", certain_at, Stage.STARTING)

    ended = state.get("terminated") or status.get("lastState", {}).get("terminated")
    policy = spec.get("restartPolicy") or (pod["spec"].get("restartPolicy") if kind == "container" else "")
    started = _time(state.get("running", {}).get("startedAt"))
    if ended and (ended["exitCode"] or policy == "Always"):
        ran = _time(ended.get("finishedAt")) - _time(ended.get("startedAt")) if _time(ended.get("startedAt")) else 0
        proof = _proof_after_crash(ran, status.get("restartCount", 0) + (not started))
        expires = started and started + proof
        if not expires or now < expires:
            log = LogSource(*place, previous="terminated" not in state, fallback=ended.get("message", ""))
            text, never_started = f"{subject} {_how_it_ended(ended, spec, events)}", ended.get("reason") in _NOT_STARTED
            return Cause(text, 0, expires, True, log, never_started, Stage.RUNNING, proof)
    if waiting.get("reason", "") not in _STARTING:
        return Cause(f"{subject}: {one_line(words(waiting))}", stage=Stage.STARTING)

    complaints = [event for event in events if _complains(event) and event_time(event) >= started]
    complaints = [event for event in complaints if event["reason"] != "BackOff"]
    if status.get("started"):  # Its startup probe has passed since.
        complaints = [event for event in complaints if not _message(event).startswith("Startup probe")]
    if not started or status.get("ready") or not complaints:
        return None
    unready_since = _time(condition(pod["status"], "ContainersReady").get("lastTransitionTime"))
    was_ready = status.get("started") and unready_since > started + 1
    certain_at = started + max(0 if was_ready else _allowance(spec, status), PROBE_PATIENCE)
    text, log = f"{subject}: {_message(complaints[-1]).rstrip(':')}", LogSource(*place, previous=False)
    return Cause(text, certain_at, log=log, stage=Stage.SERVING, proof=PROBE_PROOF if was_ready else 0)


def _allowance(spec: Object, status: Object) -> float:
    """How long its probes give a container to become ready. The others begin when the startup probe has passed."""

    def of(kind: str) -> float:
        probe = spec.get(f"{kind}Probe") or {}
        tries = max(probe.get("failureThreshold", 0), probe.get("successThreshold", 0))
        return float(probe.get("initialDelaySeconds", 0) + probe.get("periodSeconds", 0) * tries)

    return of("startup") + (max(of("readiness"), of("liveness")) if status.get("started") else 0)


def _grace(waiting: Object) -> float:
    return PATIENCE if waiting["reason"] == "CreateContainerConfigError" else 0


def _why_it_waits(waiting: Object, events: Sequence[Object]) -> str:
    """A back-off is only the pause between two failures, so it is reported as the failure."""
    if not waiting["reason"].endswith("BackOff"):
        return one_line(words(waiting))
    if cause := _BACK_OFF.sub("", waiting.get("message", "")):
        return one_line(cause)
    complaints = [_message(event) for event in events if _complains(event) and event["reason"] != "BackOff"]
    if failure := re.fullmatch(r'Failed to pull image "[^"]*": (.*)', max(complaints, key=len, default="")):
        return f"ErrImagePull: {failure[1]}"  # Before 1.32 only the Event has it.
    return one_line(words(waiting))


def _how_it_ended(ended: Object, spec: Object, events: Sequence[Object]) -> str:
    reason = ended.get("reason", "Error")
    text = f"exited with code {ended['exitCode']} ({reason})"
    if reason == "OOMKilled" and (limit := spec.get("resources", {}).get("limits", {}).get("memory")):
        return f"{text} at its memory limit of {limit}"
    recent = [event for event in events if event_time(event) >= _time(ended.get("startedAt"))]
    if any(event["reason"] == "Killing" and "probe" in _message(event) for event in recent):
        failures = [_message(event) for event in recent if _complains(event) and "probe" in _message(event)]
        if fatal := [failure for failure in failures if not failure.startswith("Readiness")]:
            return f"{text} after: {fatal[-1].rstrip(':')}"
    return text


def standing_complaint(events: Sequence[Object], stage: Stage = Stage.REPORTED) -> Cause | None:
    """The latest complaint, unless whoever made it has reported progress since."""
    moved_on = set()
    for event in reversed(events):
        if not _complains(event):
            moved_on.add(_source(event))
        elif _source(event) not in moved_on:
            first = min(
                _time(other["metadata"]["creationTimestamp"]) for other in events if other["reason"] == event["reason"]
            )
            return _complaint(_event_text(event), first + PATIENCE, stage)
    return None


def _complains(event: Object) -> bool:
    return event.get("type") == "Warning" or "Fail" in event["reason"]  # FailedBinding is a Normal Event.


def _source(event: Object) -> str:
    return str(event.get("reportingComponent") or event.get("source", {}).get("component"))


def _message(event: Object) -> str:
    return one_line(event.get("message", "")).removeprefix("(combined from similar events): ")


def _event_text(event: Object) -> str:
    return f"{event['reason']}: {_message(event)}"


def _time(stamp: object) -> float:
    try:
        return max(0.0, epoch(str(stamp)))
    except ValueError:
        return 0.0
