"""Fitting text into a limit, and times as Kubernetes writes them."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

_TERMINAL_CODES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[\x00-\x08\x0b-\x1f\x7f-\x9f]"
)


def printable(text: str) -> str:
    """Without colour codes and control characters, which would steer the terminal of whoever reads it."""
    return _TERMINAL_CODES.sub("", text)


def keep_head(text: str, limit: int) -> str:
    """At most `limit` bytes, cut between characters and marked as cut."""
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return data.decode()
    mark = f" [cut: {len(data):,} bytes in all]"
    return data[: limit - len(mark)].decode(errors="ignore") + mark


def keep_tail(text: str, limit: int) -> str:
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return data.decode()
    mark = "[cut: earlier lines are in the controller's log]\n"
    return mark + data[len(mark) - limit :].decode(errors="ignore")


def first_line(text: str) -> str:
    return text.partition("\n")[0]


def one_line(text: str) -> str:
    return " ".join(text.split())


def brief(text: str, limit: int) -> str:
    """The text must already be redacted, since a cut could hide a secret from the redactor."""
    line = one_line(text)
    return line if len(line) <= limit else f"{line[:limit]}..."


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def epoch(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def some_of(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")
