"""What Kubernetes says is wrong with one object, from its status and its Events. Pure."""

import math
import re
from collections.abc import Sequence

from provisioner.api.names import Object
from provisioner.api.text import epoch, one_line
from provisioner.cluster.diagnosis.finding import Cause, LogSource
from provisioner.cluster.health import condition, conditions, words

PATIENCE = 5.0  # Helm creates objects together, so one may complain of another that is about to exist.
PROBE_PATIENCE = 15.0  # Or the probe's own allowance, if that is longer.
STEADY = (10.0, 60.0)  # A restarted container has recovered after twice its last run, within these bounds.

_STARTING = ("", "ContainerCreating", "PodInitializing")
_NOT_STARTED = ("StartError", "ContainerCannotRun", "CreateContainerError")
_BACK_OFF = re.compile(r'^Back-off [^"]*"[^"]*"(?:: |$)')


def event_time(event: Object) -> float:
    stamp = (event.get("series") or {}).get("lastObservedTime") or event.get("lastTimestamp") or event.get("eventTime")
    return epoch(stamp or event["metadata"]["creationTimestamp"])


def of_object(live: Object, events: Sequence[Object]) -> Cause | None:
    """`events` are the object's, oldest first."""
    for each in conditions(live.get("status") or {}):
        if each.get("status") == "True" and re.search("Fail|Error|Degraded", str(each.get("type"))) and words(each):
            return Cause(one_line(words(each)), _time(each.get("lastTransitionTime")) + PATIENCE)
    if cause := _standing_complaint(events):
        return cause
    if live.get("kind") == "PersistentVolumeClaim" and events:  # It tells what the claim waits for.
        return Cause(_event_text(events[-1]), math.inf)
    return None


def of_pod(pod: Object, events: Sequence[Object], now: float) -> Cause | None:
    status = pod["status"]
    if status.get("phase") == "Succeeded":
        return None
    if status.get("phase") == "Failed" and status.get("reason"):  # Evicted, rejected by its node, out of time.
        return Cause(one_line(words(status)))
    found = [
        cause
        for kind in ("initContainer", "container")
        for each in status.get(f"{kind}Statuses") or []
        if (cause := _of_container(pod, kind, each, events, now))
    ]
    if found:
        return min(found, key=lambda each: each.certain_at)
    if condition(status, "Ready").get("status") == "True":
        return None
    scheduled = condition(status, "PodScheduled")
    if scheduled.get("status") == "False" and scheduled.get("message"):
        # The second half says only that evicting other pods would not help.
        text = re.sub(
            r",? (?:no new claims to deallocate, |still not schedulable, )?preemption: .*", "", words(scheduled)
        )
        return Cause(one_line(text).rstrip("."), _time(scheduled.get("lastTransitionTime")) + PATIENCE)
    if not has_running_container(pod):
        node = pod["spec"].get("nodeName")
        return _standing_complaint([each for each in events if not node or "scheduler" not in _source(each)])
    ready = condition(status, "Ready")
    if condition(status, "ContainersReady").get("status") == "True" and words(ready):  # A readiness gate.
        return Cause(one_line(words(ready)), math.inf)
    return _standing_complaint([each for each in events if each["reason"] == "NodeNotReady"])


def has_running_container(pod: Object) -> bool:
    sidecars = {each["name"] for each in pod["spec"].get("initContainers") or [] if each.get("restartPolicy")}
    statuses = [*(pod["status"].get("initContainerStatuses") or []), *(pod["status"].get("containerStatuses") or [])]
    return any("running" in each["state"] for each in statuses if each["name"] not in sidecars)


def _of_container(pod: Object, kind: str, status: Object, events: Sequence[Object], now: float) -> Cause | None:
    name, state = status["name"], status["state"]
    spec: Object = next((each for each in pod["spec"][f"{kind}s"] if each["name"] == name), {})
    events = [each for each in events if each["involvedObject"].get("fieldPath") == f"spec.{kind}s{{{name}}}"]
    subject = f"{'init ' if kind == 'initContainer' else ''}container {name}"
    place = (pod["metadata"]["namespace"], pod["metadata"]["name"], name)

    waiting = state.get("waiting", {})
    if waiting.get("reason", "") not in (*_STARTING, "CrashLoopBackOff", "RunContainerError"):
        return Cause(
            f"{subject}: {_why_it_waits(waiting, events)}",
            _time(pod["metadata"]["creationTimestamp"]) + _grace(waiting),
        )

    ended = state.get("terminated") or status.get("lastState", {}).get("terminated")
    policy = spec.get("restartPolicy") or (pod["spec"].get("restartPolicy") if kind == "container" else "")
    started = _time(state.get("running", {}).get("startedAt"))
    if ended and (ended["exitCode"] or policy == "Always"):
        ran = _time(ended.get("finishedAt")) - _time(ended.get("startedAt")) if _time(ended.get("startedAt")) else 0
        expires = started and started + min(max(2 * ran, STEADY[0]), STEADY[1])
        if not expires or now < expires:
            log = LogSource(*place, previous="terminated" not in state, fallback=ended.get("message", ""))
            text, never_started = f"{subject} {_how_it_ended(ended, spec, events)}", ended.get("reason") in _NOT_STARTED
            return Cause(text, 0, expires, crashed=True, log=log, never_started=never_started)
    if waiting.get("reason", "") not in _STARTING:
        return Cause(f"{subject}: {one_line(words(waiting))}")

    complaints = [each for each in events if _complains(each) and event_time(each) >= started]
    complaints = [each for each in complaints if each["reason"] != "BackOff"]
    if started and not status.get("ready") and complaints:
        probe = spec.get("readinessProbe" if status.get("started") else "startupProbe") or {}
        allowance = probe.get("initialDelaySeconds", 0) + probe.get("periodSeconds", 0) * probe.get(
            "failureThreshold", 0
        )
        text = f"{subject}: {_message(complaints[-1]).rstrip(':')}"
        return Cause(text, started + max(allowance, PROBE_PATIENCE), log=LogSource(*place, previous=False))
    return None


def _grace(waiting: Object) -> float:
    return PATIENCE if waiting["reason"] == "CreateContainerConfigError" else 0


def _why_it_waits(waiting: Object, events: Sequence[Object]) -> str:
    """A back-off is only the pause between two failures, so it is reported as the failure."""
    if not waiting["reason"].endswith("BackOff"):
        return one_line(words(waiting))
    if cause := _BACK_OFF.sub("", waiting.get("message", "")):
        return one_line(cause)
    complaints = [_message(each) for each in events if _complains(each) and each["reason"] != "BackOff"]
    if failure := re.fullmatch(r'Failed to pull image "[^"]*": (.*)', max(complaints, key=len, default="")):
        return f"ErrImagePull: {failure[1]}"  # Before 1.32 only the Event has it.
    return one_line(words(waiting))


def _how_it_ended(ended: Object, spec: Object, events: Sequence[Object]) -> str:
    reason = ended.get("reason", "Error")
    text = f"exited with code {ended['exitCode']} ({reason})"
    if reason == "OOMKilled" and (limit := spec.get("resources", {}).get("limits", {}).get("memory")):
        return f"{text} at its memory limit of {limit}"
    recent = [each for each in events if event_time(each) >= _time(ended.get("startedAt"))]
    if any(each["reason"] == "Killing" and "probe" in _message(each) for each in recent):
        failures = [_message(each) for each in recent if _complains(each) and "probe" in _message(each)]
        if fatal := [each for each in failures if not each.startswith("Readiness")]:
            return f"{text} after: {fatal[-1].rstrip(':')}"
    return text


def _standing_complaint(events: Sequence[Object]) -> Cause | None:
    """The latest complaint, unless whoever made it has reported progress since."""
    moved_on = set()
    for event in reversed(events):
        if not _complains(event):
            moved_on.add(_source(event))
        elif _source(event) not in moved_on:
            first = min(
                _time(each["metadata"]["creationTimestamp"]) for each in events if each["reason"] == event["reason"]
            )
            return Cause(_event_text(event), first + PATIENCE)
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
