"""What `set status` prints. No I/O."""

from provisioner.api.names import Object
from provisioner.api.next_step import Step
from provisioner.api.status import UNPACKED
from provisioner.api.text import plural, some_of
from provisioner.cli.bundle.screen import Part, Screen
from provisioner.cli.bundle.sets.reading import NO_HUB
from provisioner.cli.bundle.verdict import Phase, Verdict, conditions_of

_MOST_CLUSTERS, _MOST_NAMES = 20, 8
_HUBS_OWN = ("Conflict", "ValuesFailed", "WriteRefused", "StillNeeded")  # The member knows nothing of these.
_STYLES = {
    "Ready": "green",
    "Passed": "green",
    "Failed": "red",
    "Halted": "red",
    "Unreachable": "red",
    "Waiting": "dim",
}


def as_json(body: Object, verdict: Verdict) -> Object:
    head = {"name": body["metadata"]["name"], "phase": verdict.phase.value}
    return {**head, "reason": verdict.reason, "message": verdict.message, **body.get("status", {})}


def describe(rollout: Object) -> str:
    pins = [pin for pin in rollout.get("pins", []) if "digest" in pin]
    content = ", ".join(f"{pin['bundle']} {_short(pin.get('revision') or pin['digest'])}" for pin in pins)
    return str(rollout["id"]) + (f" ({content})" if content else "")


def show(screen: Screen, body: Object, verdict: Verdict, *, in_full: bool) -> None:
    name, status = body["metadata"]["name"], body.get("status", {})
    reason = "" if verdict.reason == verdict.phase.value else f" ({verdict.reason})"
    screen.line((f"{name}: ", "bold"), (verdict.phase.value + reason, f"bold {verdict.phase.style}"))
    screen.prose("  ", verdict.message)
    if step := _next_step(name, verdict, status):
        screen.prose(("  Next: ", "bold"), step.words)
        if step.command:
            screen.line(f"    {step.command}")
    if status.get("causes"):
        _causes(screen, status, in_full)
    if rollout := status.get("rollout"):
        end = (
            f"completed at {rollout['completionTime']}"
            if "completionTime" in rollout
            else f"since {rollout['startTime']}"
        )
        _heading(screen, f"Rollout {describe(rollout)}, {end}")
        sources = conditions_of(body).get(UNPACKED)
        is_followed = not any(pin.get("byMember") for pin in rollout.get("pins", []))
        if sources and sources.message != verdict.message and not (sources.status and is_followed):
            screen.prose(("  ! ", "yellow"), sources.message)
        screen.table([_stage(stage) for stage in status.get("stages", [])], indent="  ")
    if status.get("clusters"):
        _clusters(screen, status, in_full)


def _next_step(name: str, verdict: Verdict, status: Object) -> Step | None:
    command, causes = f"kubectl bundle set {{}} {name}", status.get("causes", [])
    if verdict.reason == "Pending":
        return Step(f"If this lasts, {NO_HUB}.")
    if verdict.reason == "AwaitingApproval":
        return Step("To let it go on:", f"{command.format('approve')} --rollout {status['rollout']['id']}")
    if verdict.reason == "NoClusters":
        return Step("See the clusters and their labels:", "kubectl bundle cluster list")
    if verdict.reason == "ClustersUnreachable":
        return Step("It goes on when they answer. To stop waiting for one:", f"{command.format('forget')} CLUSTER")
    if verdict.reason == "UnpackFailed":
        return Step("Check that source. It is looked at again by itself, or at once with:", command.format("refresh"))
    if verdict.reason in ("Halted", "ClustersFailed") and causes:
        words = "Correct that, in the spec, the source or the cluster, and the rollout goes on."
        if causes[0].get("bundle") and causes[0].get("reason") not in _HUBS_OWN:
            return Step(
                f"{words} For more, run in {causes[0]['clusters'][0]}:", f"kubectl bundle status {causes[0]['bundle']}"
            )
        return Step(words)
    asking = [cluster["name"] for cluster in status.get("clusters", []) if cluster.get("reason") == "AwaitingApproval"]
    if asking and verdict.reason == "Progressing":
        return Step(f"A bundle has `approval: Manual`, so its plan is to be approved in {some_of(asking, 3)}.")
    if verdict.phase in (Phase.PROGRESSING, Phase.DELETING):
        return Step("Wait for it:", f"{command.format('status')} --watch")
    return None


def _causes(screen: Screen, status: Object, in_full: bool) -> None:
    _heading(screen, "Causes")
    for cause in status["causes"]:
        names = cause["clusters"][: None if in_full else _MOST_NAMES]
        more = f" and {cause['count'] - len(names):,} more" if cause["count"] > len(names) else ""
        subject = f"{cause['bundle']} in " if cause.get("bundle") else ""
        screen.prose(
            ("  ✗ ", "red"), (f"{subject}{plural(cause['count'], 'cluster')}: {', '.join(names)}{more}", "bold")
        )
        screen.prose("    ", cause.get("message", ""))
    if omitted := status.get("omittedCauses"):
        screen.line((f"  ... and {plural(omitted, 'other cause')}", "dim"))


def _stage(stage: Object) -> list[Part]:
    failed = f", {stage['failed']} failed" if stage["failed"] else ""
    count = f"{stage['ready']} of {stage['matched']} ready{failed}" if stage["matched"] else "no cluster is in it"
    return [stage["name"], _state(stage["state"]), count]


def _clusters(screen: Screen, status: Object, in_full: bool) -> None:
    counts = (f"{count:,} {word}" for word, count in status["summary"].items() if count and word != "matched")
    _heading(screen, f"Clusters: {', '.join(counts)}")
    shown = status["clusters"][: None if in_full else _MOST_CLUSTERS]
    rows: list[list[Part]] = [
        [cluster["name"], cluster.get("stage", "-"), _state(cluster["state"]), _remark(cluster)] for cluster in shown
    ]
    screen.table(rows, indent="  ")
    if rest := len(status["clusters"]) - len(shown) + status.get("omittedClusters", 0):
        screen.line((f"  ... and {rest:,} more{'' if in_full else ' (--all)'}", "dim"))


def _remark(cluster: Object) -> str:
    """The causes above have the whole message."""
    return str(cluster.get("reason" if cluster["state"] in ("Failed", "Unreachable") else "message", ""))


def _state(word: str) -> Part:
    return word, _STYLES.get(word, "yellow")


def _heading(screen: Screen, text: str) -> None:
    screen.line()
    screen.line((text, "bold"))


def _short(revision: str) -> str:
    return revision[:19] if ":" in revision else revision[:12] if len(revision) in (40, 64) else revision
