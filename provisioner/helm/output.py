"""Helm's standard error, as a log for people and as the cause of a failure."""

import json
import re

from provisioner.api.text import one_line

# Helm 3 starts each line with its source position and the time.
_HELM_3_PREFIX = re.compile(r"^\w+\.go:\d+: (?:\S+ \S+ \S+ \S+ m=\S+ )?\[debug\] ")
_HELM_3_STACK_TRACE = re.compile(r"^helm\.go:\d+: ")
_ERROR = re.compile(r"^Error: (?:(?:INSTALLATION|UPGRADE) FAILED: )?")
_SCHEMA = re.compile(
    r"values don't meet the specifications of the schema\(s\) in the following chart\(s\):\s+(\S+):\s+-"
)
_REFUSAL = re.compile(r"^execution error at \((\S+)\): (.*?)\.?$")  # From a template's `fail` or `required`.
# Helm quotes the whole of such a document. It may be a Secret, and the gateway has not seen it yet.
_QUOTED_DOCUMENT = re.compile(r"(Object '(?:Kind|apiVersion)' is missing in )'(.*)'")
_WAITING = re.compile(r"waiting for resources|Watching for changes to|beginning wait for")
_CRASH = re.compile(r"^(?:fatal error|panic): ")  # Go's own words, before the stack of every goroutine.

LONGEST_TEXT = 2 << 20
_TOO_LONG = "Helm's message is left out, because it is over 2 MiB long; run `helm template` on the chart to see it"


class Output:
    def __init__(self) -> None:
        self._error: list[str] = []
        self._held: list[str] = []
        self._last = ""
        self._error_size = 0
        self._is_past_error = False

    def add(self, raw: str) -> str | None:
        """Return the text to show, if there is any.

        The lines of an error come together, at the next empty line. One by one they could split a secret, and hide it
        from the redactor. Helm's output always ends with an empty line.
        """
        if self._error and _HELM_3_STACK_TRACE.match(raw):
            self._is_past_error = True
        if len(raw) > LONGEST_TEXT and not (self._error or _ERROR.match(raw)):
            raw = _TOO_LONG
        if not self._is_past_error and self._error_size + len(raw) > LONGEST_TEXT:
            self._error, self._held, self._is_past_error = [_TOO_LONG], [f"Error: {_TOO_LONG}"], True
        if not self._error and _CRASH.match(raw):
            self._error, self._held, self._is_past_error = [f"Helm crashed: {raw}"], [raw], True
        if self._is_past_error or not raw:
            held, self._held = self._held, []
            return "\n".join(held) or None
        line = _QUOTED_DOCUMENT.sub(_name_only, _HELM_3_PREFIX.sub("", raw).rstrip())
        if line and (_ERROR.match(line) or (self._error and not line.startswith("level="))):
            self._error.append(_ERROR.sub("", line))
            self._error_size += len(raw) + 1
            self._held.append(line)
            return None
        if not line or line == self._last:
            return None
        self._last = line
        return line

    @property
    def error(self) -> str:
        return "\n".join(self._error)


def _name_only(quoted: re.Match[str]) -> str:
    try:
        return f"{quoted[1]}the object named {json.loads(quoted[2])['metadata']['name']}"
    except (ValueError, LookupError, TypeError):
        return f"{quoted[1]}an object"


def is_waiting(line: str) -> bool:
    return bool(_WAITING.search(line))


def explain(error: str) -> str:
    """One line, with the way out where Helm's words do not show it."""
    error = one_line(_SCHEMA.sub(r"The values break the schema of the chart \1:", error))
    error = _REFUSAL.sub(r"\2 (from \1)", error)
    if ("sh.helm.release.v1" in error and "Too long" in error) or (
        "create: failed to create" in error and "too large" in error
    ):
        return (
            "The release record is over the limit of 1 MiB, compressed, that Kubernetes sets for a Secret; "
            f"remove large files from the chart, or split it. Helm said: {error}"
        )
    return error
