"""The tree of objects in what `status` prints."""

from collections import Counter
from collections.abc import Sequence

from provisioner.api.names import Object
from provisioner.api.status import INSTALLED
from provisioner.api.text import some_of
from provisioner.cli.bundle.screen import Screen
from provisioner.cli.bundle.tree import Tree, fold
from provisioner.cli.bundle.verdict import conditions_of, warnings_of
from provisioner.cluster.diagnosis.finding import Finding
from provisioner.cluster.health import State

MARKS = {True: ("✓", "green"), False: ("✗", "red"), None: ("…", "yellow")}
MOST_SOUND, MOST_TROUBLED = 8, 8
_TRUTH = {State.HEALTHY: True, State.UNHEALTHY: False, State.PROGRESSING: None}
# The further lines of a failed upgrade's message, and what each means for an object that it names.
_FATES = {
    "Changed": "the failed upgrade changed it",
    "Deleted": "the failed upgrade deleted it",
    "Refused": "its change was refused",
    "Not changed": "the failed upgrade did not get to it",
}


def title(body: Object, tree: Tree) -> str:
    if not tree.revision:
        return "Objects"
    return f"Objects of revision {tree.revision}" + (", as the failed upgrade left them" if _fates(body) else "")


def show(screen: Screen, body: Object, tree: Tree, *, in_full: bool) -> None:
    namespace, remarks = body["spec"]["installNamespace"], _fates(body)
    for finding in tree.findings:
        if any(line.startswith((f"{finding.ref}:", f"{finding.ref} ")) for line in warnings_of(body)):
            remarks.setdefault(str(finding.ref), "see its warning")
    troubled = [finding for finding in tree.findings if finding.state or str(finding.ref) in remarks]
    sound = [finding for finding in tree.findings if not (finding.state or str(finding.ref) in remarks)]
    shown = troubled if in_full else troubled[:MOST_TROUBLED]
    folds_sound = len(sound) > MOST_SOUND and not in_full
    _show_branches(screen, shown, namespace, remarks)
    if hidden := troubled[len(shown) :]:
        screen.prose(("  ! ", "yellow"), f"{len(hidden)} more need a look (--all): {_kinds(hidden)}")
    if folds_sound:
        screen.prose(
            ("  ✓ ", "green"), f"{len(sound)} {'others ' if shown else ''}are healthy (--all): {_kinds(sound)}"
        )
    else:
        _show_branches(screen, sound, namespace, remarks)
    for problem in tree.left_out:
        screen.prose("  ", ("Left out: ", "yellow"), problem, hanging="    ")


def _fates(body: Object) -> dict[str, str]:
    installed = conditions_of(body).get(INSTALLED)
    fates: dict[str, str] = {}
    for line in installed.message.split("\n")[1:] if installed and installed.reason == "UpgradeFailed" else ():
        label, _, names = line.partition(": ")
        if label in _FATES:
            fates |= dict.fromkeys(names.partition(" and ")[0].split(", "), _FATES[label])
    return fates


def _kinds(findings: Sequence[Finding]) -> str:
    counts = Counter(finding.ref.kind for finding in findings)
    return some_of([f"{kind} ({number})" for kind, number in counts.most_common()], 5)


def _show_branches(
    screen: Screen, findings: Sequence[Finding], namespace: str, remarks: dict[str, str], guide: str | None = None
) -> None:
    groups = fold(findings)
    for group in groups:
        first, is_last = group[0], group is groups[-1]
        ref, remark = first.ref, remarks.get(str(first.ref), "")
        mark, style = ("!", "yellow") if remark and not first.state else MARKS[_TRUTH[first.state]]
        label = f"{ref.kind} {ref.name}" if ref.namespace == namespace else str(ref)
        if group[1:]:
            label += f" and {len(group) - 1} more"
        branch = "" if guide is None else guide + ("└─ " if is_last else "├─ ")
        below = "" if guide is None else guide + ("   " if is_last else "│  ")
        detail = "; ".join(filter(None, [first.detail.partition("\n")[0], remark]))
        parts = (f"{mark} {label}", style), detail and f": {detail}"
        screen.prose(
            (f"  {branch}", "dim"), *parts, hanging=f"  {below}{'│' if first.children else ' '}   ", most_lines=2
        )
        _show_branches(screen, first.children, namespace, remarks, below)
