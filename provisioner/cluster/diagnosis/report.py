"""From findings to the lines of a message: the deepest causes first, with equal ones folded."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from provisioner.api.text import printable
from provisioner.cluster.diagnosis import excerpts
from provisioner.cluster.diagnosis.advice import fix_for
from provisioner.cluster.diagnosis.excerpts import Excerpts
from provisioner.cluster.diagnosis.finding import Cause, Finding
from provisioner.cluster.health import State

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


def lines(findings: Iterable[Finding], now: float) -> list[Line]:
    found = [
        replace(line, subject=f"{finding.ref}: {line.subject}")
        for finding in findings
        if finding.state
        for line in _causes(finding, now) or [Line(finding.state, "", Cause(finding.summary), finding.summary, False)]
    ]
    return sorted(found, key=lambda each: (-each.state, not each.names_cause))


def _causes(finding: Finding, now: float) -> list[Line]:
    totals = Counter(each.ref.kind for each in finding.children)
    groups: defaultdict[tuple[str, str], list[tuple[Finding, Line]]] = defaultdict(list)
    for child in finding.children:
        for line in _causes(child, now) if child.state else []:
            groups[child.ref.kind, line.key].append((child, line))
    found = []
    for (kind, _), members in sorted(groups.items(), key=lambda each: -len(each[1])):
        (child, line), noun = members[0], "pod" if kind == "Pod" else kind
        subject = f"{len(members)} of {totals[kind]} {noun}s: " if members[1:] else f"{noun} {child.ref.name}: "
        if kind == "ReplicaSet" and line.subject:
            subject = ""
        found.append(replace(line, state=max(each.state for _, each in members), subject=subject + line.subject))
    worst = max((each.state for each in found), default=State.HEALTHY)
    if (cause := finding.cause) and not (
        found and worst >= cause.state(now) and finding.ref.kind in ("Pod", "Deployment")
    ):
        text = cause.text.replace(finding.ref.name, "") if finding.ref.kind == "Pod" else cause.text
        found.append(Line(cause.state(now), "", cause, _VOLATILE.sub("", text.replace(finding.node, ""))))
    elif finding.state is State.UNHEALTHY and not cause and worst is not State.UNHEALTHY:
        found.append(Line(finding.state, "", Cause(finding.summary), finding.summary))
    return found


class Wording:
    """Writes the message, and keeps to the same words and log lines for as long as the causes are the same."""

    def __init__(self, log_lines: int = 10) -> None:
        self._log_lines = log_lines
        self._said: dict[tuple[str, str, State], tuple[str, list[str] | None]] = {}

    async def message(self, found: Sequence[Line], logs: Excerpts) -> str:
        said, self._said, rows = self._said, {}, []
        for number, line in enumerate(found[:MOST_LINES]):
            key = (line.subject.partition(": ")[0], line.key, line.state)
            text, tail = said.get(key, (line.cause.text, None))
            if tail is None and line.cause.log and number < MOST_LOGS:
                tail = await logs.tail(line.cause.log, self._log_lines)
            self._said[key] = text, tail
            fix = fix_for(text) if line.state is State.UNHEALTHY else ""
            gist = f"; its log says: {excerpts.gist(tail)}" if tail else ""
            rows += [
                line.subject + printable(text) + (f"; {fix}" if fix else "") + gist,
                *(f"    {each}" for each in tail or []),
            ]
        return "\n".join([*rows, *([f"... and {len(found) - MOST_LINES} more"] if found[MOST_LINES:] else [])])


def next_look(findings: Iterable[Finding], now: float) -> float | None:
    """The seconds until a cause becomes certain or lapses, with nothing changing in the cluster."""
    causes = [each.cause for finding in findings for each in finding.walk() if each.cause]
    return min((at - now for each in causes for at in (each.certain_at, each.expires_at) if at > now), default=None)
