"""What `status` prints, for people and as JSON."""

from collections.abc import Iterator

from provisioner.api.names import Object
from provisioner.api.status import (
    AWAITING_APPROVAL,
    DRIFTED,
    HELM_LOG,
    INSTALLED,
    NOT_INSTALLED,
    READY,
    RECONCILING,
    RELEASE_NOTES,
    STALLED,
    UNPACKED,
    WARNING,
)
from provisioner.api.text import plural
from provisioner.api.warnings import count
from provisioner.cli.bundle import next_step, objects, plan_report
from provisioner.cli.bundle.screen import Part, Screen
from provisioner.cli.bundle.tree import Tree
from provisioner.cli.bundle.verdict import Phase, Verdict, cause_of, conditions_of, judge, kept_by, warnings_of
from provisioner.cluster.diagnosis.finding import Finding

LOG_TAIL = 10
_MOST_CAUSES, _MOST_WARNINGS, _MOST_NOTES = 15, 8, 5  # Lines.
_SHOWN_ELSEWHERE = (READY, RECONCILING, STALLED, WARNING, HELM_LOG, RELEASE_NOTES)


def show(screen: Screen, body: Object, tree: Tree, *, in_full: bool = False, verdict: Verdict | None = None) -> None:
    """The cause and the next step come first, and the rest is kept short enough not to push them off the screen."""
    verdict, conditions, warned = verdict or judge(body), conditions_of(body), warnings_of(body)
    name, namespace = body["metadata"]["name"], body["spec"]["installNamespace"]
    state = verdict.phase.value + (f" ({verdict.reason})" if verdict.reason != verdict.phase.value else "")
    warning_count = count("\n".join(warned))
    tally = (f", with {plural(warning_count, 'warning')}", "yellow") if warned else ""
    release = body["spec"].get("releaseName") or name
    place = f" in {namespace}" + (f" as the release {release}" if release != name else "")
    screen.prose("", (name, "bold"), ": ", (state, f"bold {verdict.phase.style}"), place, tally)

    def section(title: str) -> None:
        screen.line()
        screen.prose("", (title, "bold"))

    def some(lines: list[str], most: int) -> Iterator[str]:
        if in_full or len(lines) <= most + 1:
            yield from lines
        else:
            yield from lines[:most]
            screen.line((f"  ... and {len(lines) - most} more lines (--all)", "dim"))

    for line in some(cause_of(body, verdict), _MOST_CAUSES):
        if line.startswith(" "):  # A container's log.
            screen.prose(
                "  " + " " * (len(line) - len(line.lstrip())), (line.lstrip(), "dim"), most_lines=None if in_full else 1
            )
        else:
            screen.prose("  ", line, hanging="    ")
    if step := next_step.for_status(body, verdict, tree):
        screen.prose(("  Next: ", "bold"), step.words)
        if step.command:
            screen.line("    ", (step.command, "cyan"))  # Never wrapped, so that it can be copied.
    if verdict.reason == AWAITING_APPROVAL and (plan := body["status"].get("plan")):
        section(f"Plan {plan['id']}")
        plan_report.show(screen, plan, in_full=in_full)
    if warned:
        section("Warnings")
        for line in some(warned, _MOST_WARNINGS):
            screen.prose(("  ! ", "yellow"), line)
    if rows := list(_condition_rows(body, verdict)):
        section("Conditions")
        screen.table(rows, indent="  ")
    for kind in (UNPACKED, DRIFTED):  # Neither makes a bundle unready, and the table may have cut them.
        if (
            screen.width
            and (aside := conditions.get(kind))
            and aside.status is (kind == DRIFTED)
            and aside.reason != verdict.reason
        ):
            section(aside.reason)
            for line in some(aside.message.split("\n"), _MOST_WARNINGS):
                screen.prose("  ", line, hanging="    ")
    installed = conditions.get(INSTALLED)
    if installed and installed.status and (skipped := installed.message.split("\n")[1:]):
        section("Values")
        for line in some(skipped, _MOST_WARNINGS):
            screen.prose("  ", line, hanging="    ")
    if tree.findings or tree.left_out:
        section(objects.title(body, tree))
        objects.show(screen, body, tree, in_full=in_full)
    if kept := kept_by(body):
        section("Kept, although the release no longer has them")
        for line in some(kept, _MOST_WARNINGS):
            screen.prose("  ", (line, "yellow"))
    log = conditions.get(HELM_LOG)
    if log and log.status is False and verdict.phase is Phase.FAILED:
        lines = log.message.split("\n")
        tail = lines if in_full else lines[-LOG_TAIL:]
        section(f"Helm's log ({log.reason}{f', last {LOG_TAIL} lines' if tail != lines else ''})")
        for line in tail:
            screen.prose("  ", (line, "dim"), most_lines=None if in_full else 1)
    if (notes := conditions.get(RELEASE_NOTES)) and notes.status:
        section("Notes")
        lines = notes.message.replace("\r\n", "\n").strip("\n").split("\n")
        for line in some(lines, len(lines) if verdict.phase is Phase.READY and not warned else _MOST_NOTES):
            screen.block(line, indent="  ")  # They hold commands to copy.


def as_json(body: Object, tree: Tree, verdict: Verdict | None = None) -> Object:
    verdict = verdict or judge(body)
    status, notes = body.get("status", {}), conditions_of(body).get(RELEASE_NOTES)
    return {
        "name": body["metadata"]["name"],
        "installNamespace": body["spec"]["installNamespace"],
        "generation": body["metadata"]["generation"],
        "state": verdict.phase.value,
        "reason": verdict.reason,
        "message": verdict.message,
        "release": status.get("release"),
        "conditions": status.get("conditions", []),
        "objects": [_finding_json(finding) for finding in tree.findings],
        "leftOut": tree.left_out,
        "kept": kept_by(body),
        "plan": status.get("plan"),
        "warnings": warnings_of(body),
        "nextStep": str(step) if (step := next_step.for_status(body, verdict, tree)) else None,
        "notes": notes.message if notes and notes.status else None,
    }


def _condition_rows(body: Object, verdict: Verdict) -> Iterator[list[Part]]:
    for kind, condition in conditions_of(body).items():
        if kind in _SHOWN_ELSEWHERE:
            continue
        good = not condition.status if kind == DRIFTED else condition.status
        mark, style = objects.MARKS[None if condition.reason == "Progressing" else good]
        is_above = condition.message == verdict.message or condition.message.startswith(NOT_INSTALLED)
        message = "see above" if is_above else condition.message.partition("\n")[0]
        if condition.generation != body["metadata"]["generation"]:
            message = f"(of generation {condition.generation}) {message}"
        yield [(f"{mark} {kind}", style), condition.reason, (message, "dim" if good else "")]


def _finding_json(finding: Finding) -> Object:
    ref = finding.ref
    return {
        "apiVersion": ref.api_version,
        "kind": ref.kind,
        "namespace": ref.namespace,
        "name": ref.name,
        "state": finding.state.name.capitalize(),
        "detail": finding.detail,
        "children": [_finding_json(child) for child in finding.children],
    }
