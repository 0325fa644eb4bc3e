"""What `status` prints, for people and as JSON."""

from collections.abc import Iterator, Sequence

from provisioner.api.names import Object
from provisioner.api.status import DRIFTED, HELM_LOG, READY, RECONCILING, RELEASE_NOTES, STALLED
from provisioner.cli.bundle.screen import Part, Screen
from provisioner.cli.bundle.tree import Tree, fold
from provisioner.cli.bundle.verdict import Phase, Verdict, conditions_of, judge, kept_by
from provisioner.cluster.diagnosis.finding import Finding
from provisioner.cluster.health import State

LOG_TAIL = 10
_MARKS = {True: ("✓", "green"), False: ("✗", "red"), None: ("…", "yellow")}
_TRUTH = {State.HEALTHY: True, State.UNHEALTHY: False, State.PROGRESSING: None}
_SHOWN_ELSEWHERE = (READY, RECONCILING, STALLED, HELM_LOG, RELEASE_NOTES)


def show(screen: Screen, body: Object, tree: Tree) -> None:
    verdict, conditions, namespace = judge(body), conditions_of(body), body["spec"]["installNamespace"]
    state = verdict.phase.value + (f" ({verdict.reason})" if verdict.reason != verdict.phase.value else "")
    screen.line((body["metadata"]["name"], "bold"), ": ", (state, f"bold {verdict.phase.style}"), f" in {namespace}")
    screen.block(verdict.message, indent="  ")

    def section(title: str) -> None:
        screen.line()
        screen.line((title, "bold"))

    if rows := list(_condition_rows(body, verdict)):
        section("Conditions")
        screen.table(rows, indent="  ")
    if tree.findings or tree.left_out:
        section(f"Objects of revision {tree.revision}" if tree.revision else "Objects")
        for parts in _branches(tree.findings, namespace):
            screen.line("  ", *parts)
        for each in tree.left_out:
            screen.line(("  Left out: ", "yellow"), each)
    if kept := kept_by(body):
        section("Kept, although the release no longer has them")
        screen.block("\n".join(kept), indent="  ", style="yellow")
    log = conditions.get(HELM_LOG)
    if log and log.status is False and verdict.phase is Phase.FAILED:
        lines = log.message.split("\n")
        section(f"Helm's log ({log.reason}{f', last {LOG_TAIL} lines' if lines[LOG_TAIL:] else ''})")
        screen.block("\n".join(lines[-LOG_TAIL:]), indent="  ", style="dim")
    if (notes := conditions.get(RELEASE_NOTES)) and notes.status:
        section("Notes")
        screen.block(notes.message, indent="  ")


def as_json(body: Object, tree: Tree) -> Object:
    verdict, status, notes = judge(body), body.get("status", {}), conditions_of(body).get(RELEASE_NOTES)
    return {
        "name": body["metadata"]["name"],
        "installNamespace": body["spec"]["installNamespace"],
        "generation": body["metadata"]["generation"],
        "state": verdict.phase.value,
        "reason": verdict.reason,
        "message": verdict.message,
        "release": status.get("release"),
        "conditions": status.get("conditions", []),
        "objects": [_finding_json(each) for each in tree.findings],
        "leftOut": tree.left_out,
        "kept": kept_by(body),
        "notes": notes.message if notes and notes.status else None,
    }


def _condition_rows(body: Object, verdict: Verdict) -> Iterator[list[Part]]:
    for kind, each in conditions_of(body).items():
        if kind in _SHOWN_ELSEWHERE:
            continue
        good = not each.status if kind == DRIFTED else each.status
        mark, style = _MARKS[None if each.reason == "Progressing" else good]
        message = "see above" if each.message == verdict.message else each.message.partition("\n")[0]
        if each.generation != body["metadata"]["generation"]:
            message = f"(of generation {each.generation}) {message}"
        yield [(f"{mark} {kind}", style), each.reason, (message, "dim" if good else "")]


def _branches(findings: Sequence[Finding], namespace: str, guide: str | None = None) -> Iterator[list[Part]]:
    groups = fold(findings)
    for group in groups:
        first, last = group[0], group is groups[-1]
        mark, style = _MARKS[_TRUTH[first.state]]
        ref = first.ref
        label = f"{ref.kind} {ref.name}" if ref.namespace == namespace else str(ref)
        if group[1:]:
            label += f" and {len(group) - 1} more"
        branch = "" if guide is None else guide + ("└─ " if last else "├─ ")
        detail = first.detail.partition("\n")[0]
        yield [(branch, "dim"), (f"{mark} {label}", style), f": {detail}" if detail else ""]
        below = "" if guide is None else guide + ("   " if last else "│  ")
        yield from _branches(first.children, namespace, below)


def _finding_json(finding: Finding) -> Object:
    ref = finding.ref
    return {
        "apiVersion": ref.api_version,
        "kind": ref.kind,
        "namespace": ref.namespace,
        "name": ref.name,
        "state": finding.state.name.capitalize(),
        "detail": finding.detail,
        "children": [_finding_json(each) for each in finding.children],
    }
