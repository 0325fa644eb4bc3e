"""Fitting text into a limit, and times as Kubernetes writes them."""

from datetime import UTC, datetime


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


def one_line(text: str) -> str:
    return " ".join(text.split())


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def epoch(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()
