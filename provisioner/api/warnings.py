"""The message of the condition `Warning`: one finding to a line, those about the spec first."""

import re
from collections.abc import Sequence
from typing import Literal

from provisioner.api.text import first_line, keep_head, one_line, plural, printable

Topic = Literal["values", "patches", "chart", "objects"]

MOST_LINES = 30  # For each topic.
LINE_BYTES = 500
# They tell the topics apart in a stored message, and give their order.
PREFIXES: dict[Topic, str] = {"values": "spec.config", "patches": "spec.patches", "chart": "The chart", "objects": ""}
_MORE = re.compile(r"(?:spec\.\w+: |The chart: )?\.\.\. and (\d+) more")


def replaced(message: str, topic: Topic, findings: Sequence[str]) -> str:
    """With these findings in place of the topic's earlier ones. They must already be redacted."""
    distinct = list(dict.fromkeys(keep_head(one_line(printable(text)), LINE_BYTES) for text in findings))
    lines, surplus = distinct[:MOST_LINES], len(distinct) - MOST_LINES
    if surplus > 0:
        lines.append(f"{PREFIXES[topic]}: ... and {surplus} more".removeprefix(": "))
    stored = [(_topic_of(line), line) for line in message.splitlines()]
    groups = (lines if about == topic else [line for of, line in stored if of == about] for about in PREFIXES)
    return "\n".join(line for group in groups for line in group)


def count(message: str) -> int:
    return sum(int(more[1]) if (more := _MORE.fullmatch(line)) else 1 for line in message.splitlines())


def summary(message: str) -> str:
    """The count and the first, as `Ready` ends."""
    number, first = count(message), first_line(message)
    return f"{plural(number, 'warning')}{', the first' if number > 1 else ''}: {first}"


def as_failure(message: str) -> str:
    """What `Healthy` says if the spec does not tolerate warnings."""
    _, newline, rest = message.partition("\n")
    return f"spec.health.warnings is Fail; {summary(message)}{newline}{rest}"


def _topic_of(line: str) -> Topic:
    return next(topic for topic, prefix in PREFIXES.items() if line.startswith(prefix))
