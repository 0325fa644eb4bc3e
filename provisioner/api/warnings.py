"""The message of the condition `Warning`: one finding to a line, those about values first."""

import re
from collections.abc import Sequence
from typing import Literal

from provisioner.api.text import keep_head, one_line, plural, printable

Topic = Literal["values", "objects"]

MOST_LINES = 30  # For each topic.
LINE_BYTES = 500
VALUES_PREFIX = "spec.config"  # It tells the topics apart in a stored message.
_MORE = re.compile(r"(?:spec\.config: )?\.\.\. and (\d+) more")


def replaced(message: str, topic: Topic, findings: Sequence[str]) -> str:
    """With these findings in place of the topic's earlier ones. They must already be redacted."""
    distinct = list(dict.fromkeys(keep_head(one_line(printable(text)), LINE_BYTES) for text in findings))
    lines, surplus = distinct[:MOST_LINES], len(distinct) - MOST_LINES
    if surplus > 0:
        lines.append(f"{VALUES_PREFIX}: " * (topic == "values") + f"... and {surplus} more")
    others = [line for line in message.splitlines() if line.startswith(VALUES_PREFIX) != (topic == "values")]
    return "\n".join(lines + others if topic == "values" else others + lines)


def count(message: str) -> int:
    return sum(int(more[1]) if (more := _MORE.fullmatch(line)) else 1 for line in message.splitlines())


def summary(message: str) -> str:
    """The count and the first, as `Ready` ends."""
    number, first = count(message), message.partition("\n")[0]
    return f"{plural(number, 'warning')}{', the first' if number > 1 else ''}: {first}"


def as_failure(message: str) -> str:
    """What `Healthy` says if the spec does not tolerate warnings."""
    _, newline, rest = message.partition("\n")
    return f"spec.health.warnings is Fail; {summary(message)}{newline}{rest}"
