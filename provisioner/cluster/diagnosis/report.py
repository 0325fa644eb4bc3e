"""From findings to the lines of a message: the deepest causes first, with equal ones folded."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from provisioner.api.text import printable
from provisioner.cluster.diagnosis import excerpts
from provisioner.cluster.diagnosis.advice import fix_for
from provisioner.cluster.diagnosis.excerpts import Excerpts
from provisioner.cluster.diagnosis.finding import Cause, Finding
from provisioner.cluster.health import State, is_custom

MOST_LINES, MOST_LOGS = 20, 3
# Addresses, ports, ids and generated names: they differ between pods and attempts, while the cause does not.
_VOLATILE = re.compile(r"\d+(?:\.\d+){3}|:\d{4,5}\b|[0-9a-f-]{32,}|-[bcdfghj-np-tv-xz24-9]{5}\b")


@dataclass(frozen=True)
class Line:
    state: State
    subject: str  # The way down, such as "Deployment shop/web: 48 of 50 pods: ".
    cause: Cause
    key: str  # Equal for equal causes.
    names_cause: bool = True  # False for a mere count of pods.
    old_pods: str = ""  # During an update, whether they still serve.


def lines(findings: Iterable[Finding], now: float) -> list[Line]:
    found = [
        replace(line, subject=f"{finding.ref}: {line.subject}")
        for finding in findings
        if finding.state
        for line in _own_lines(finding, now)
    ]
    return sorted(found, key=lambda line: (-line.state, not line.names_cause))


def plain_cause(finding: Finding, now: float) -> str:
    """Its first line, without its own name, a fix or a log."""
    line = max(_own_lines(finding, now), key=lambda line: line.state)
    return line.subject + printable(line.cause.text)


def _own_lines(finding: Finding, now: float) -> list[Line]:
    found = _causes(finding, now)
    # An operator's own words are worth a line beside whatever is wrong below.
    is_unsaid = is_custom(finding.ref) and not any(finding.summary in line.cause.text for line in found)
    if is_unsaid or not found:
        state = State.PROGRESSING if found else finding.state
        found.append(Line(state, "", Cause(finding.summary), finding.summary, False, finding.old_pods))
    return found


def _causes(finding: Finding, now: float) -> list[Line]:
    totals = Counter(child.ref.kind for child in finding.children)
    groups: defaultdict[tuple[str, str], list[tuple[Finding, Line]]] = defaultdict(list)
    for child in finding.children:
        for line in _causes(child, now) if child.state else []:
            groups[child.ref.kind, line.key].append((child, line))
    found = []
    for (kind, _), members in sorted(groups.items(), key=lambda group: -len(group[1])):
        (child, line), noun = members[0], "pod" if kind == "Pod" else kind
        subject = f"{len(members)} of {totals[kind]} {noun}s: " if members[1:] else f"{noun} {child.ref.name}: "
        if kind == "ReplicaSet" and line.subject:
            subject = ""
        found.append(replace(line, state=max(member.state for _, member in members), subject=subject + line.subject))
    worst = max((line.state for line in found), default=State.HEALTHY)
    if (cause := finding.cause) and not (
        found and worst >= cause.state(now) and finding.ref.kind in ("Pod", "Deployment")
    ):
        is_generic = finding.ref.kind == "Pod" and cause.fix is None
        text = cause.text.replace(finding.ref.name, "") if is_generic else cause.text
        found.append(Line(cause.state(now), "", cause, _VOLATILE.sub("", text.replace(finding.node, ""))))
    elif finding.state is State.UNHEALTHY and not cause and worst is not State.UNHEALTHY:
        found.append(Line(finding.state, "", Cause(finding.summary), finding.summary))
    return [replace(line, old_pods=line.old_pods or finding.old_pods) for line in found]


class Wording:
    """Writes the message, and keeps to the same words and log lines for as long as the causes are the same."""

    def __init__(self, log_lines: int = 10) -> None:
        self.faults: dict[str, str] = {}  # For each object of the last message, the first that the cluster showed.
        self._log_lines = log_lines
        self._said: dict[tuple[str, str, State], tuple[str, list[str] | None]] = {}

    async def message(self, found: Sequence[Line], logs: Excerpts) -> str:
        said, self._said, self.faults, rows = self._said, {}, {}, []
        for number, line in enumerate(found[:MOST_LINES]):
            top, _, way_down = line.subject.partition(": ")
            key = (top, line.key, line.state)
            text, tail = said.get(key, (line.cause.text, None))
            if tail is None and line.cause.log and number < MOST_LOGS:
                tail = await logs.tail(line.cause.log, self._log_lines)
            self._said[key] = text, tail
            is_fault = line.state is State.UNHEALTHY
            fix = (fix_for(text) if line.cause.fix is None else line.cause.fix) if is_fault else ""
            cause = printable(text) + (f"; {fix}" if fix else "")
            gist = f"; its log says: {excerpts.gist(tail)}" if tail else ""
            if (is_fault and line.cause.stage) or line.cause.is_try:
                self.faults.setdefault(top, way_down + cause + gist)
            rows += [
                line.subject + cause + (f"; {line.old_pods}" if line.old_pods else "") + gist,
                *(f"    {logged}" for logged in tail or []),
            ]
        return "\n".join([*rows, *([f"... and {len(found) - MOST_LINES} more"] if found[MOST_LINES:] else [])])


def next_look(findings: Iterable[Finding], now: float) -> float | None:
    """The seconds until a cause becomes certain or lapses, with nothing changing in the cluster."""
    causes = [part.cause for finding in findings for part in finding.walk() if part.cause]
    return min(
        (at - now for cause in causes for at in (cause.certain_at, cause.expires_at) if now < at < math.inf),
        default=None,
    )
